"""What the client, the jobtracker, the tasktrackers and the workers say to each other, and how.

Each of the four is a state machine, in the package of its name. Nothing here touches a socket.
"""
