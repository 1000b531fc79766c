from minihop.cli import main

main(prog_name="minihop")
