"""Answers `minihop status`, `jobs`, `logs` and `cancel`, in plain data that is fit for JSON."""

from collections import Counter
from typing import Any

from minihop.jobtracker.journal import Journal
from minihop.jobtracker.placement import Placement
from minihop.jobtracker.records import Records
from minihop.jobtracker.schedule import Schedule
from minihop.protocol.machine import short
from minihop.protocol.messages import Ask, Told
from minihop.version import BUILD


def answer(
    ask: Ask, jobs: dict[str, Schedule], placement: Placement, journal: Journal, records: Records, now: float
) -> Told:
    if ask.topic == "forget":
        records.forget_hosts([host for host in _missing(placement, records) if ask.job in ("*", host)])
    if ask.topic in ("status", "forget"):
        return Told(ask.ticket, _status(jobs, placement, records, now))
    if ask.job and not ask.job.isascii():
        return Told(ask.ticket, None, f"{ask.job!a} is not a job's id")
    summaries = {summary["id"]: summary for summary in journal.summaries(ask.job)}
    summaries |= {job: schedule.summary() for job, schedule in jobs.items() if ask.job in (None, job)}
    if ask.topic == "jobs":
        return Told(ask.ticket, list(summaries.values()))
    if ask.job is None or not summaries:
        return Told(ask.ticket, None, f"there is no job {ask.job}; `minihop jobs` lists those that there are")
    schedule = jobs.get(ask.job)
    if ask.topic == "logs":
        if schedule:
            schedule.story.report()
        return Told(ask.ticket, [{"source": source, "text": text} for source, text in journal.logs(ask.job)])
    if ask.topic == "cancel" and schedule and not schedule.outcome:
        schedule.fail("it was cancelled with `minihop cancel`", "cancelled")
    return Told(ask.ticket, schedule.summary() if schedule else summaries[ask.job])


def _missing(placement: Placement, records: Records) -> list[str]:
    present = {offer.host[0] for offer in placement.trackers.values()}
    return [host for host in records.hosts if host not in present]


def _status(jobs: dict[str, Schedule], placement: Placement, records: Records, now: float) -> dict[str, Any]:
    busy = Counter(slot.tracker for slot in placement.job_in if not slot.spare)
    aside = records.aside_for(None, now)
    for schedule in jobs.values():
        aside |= schedule.roster.aside
    trackers = [
        {
            "id": short(tracker),
            "address": tracker.partition("@")[2],
            "host": offer.host[0],
            "aliases": offer.host[1:],
            "workers": offer.workers,
            "busy": busy[tracker],
            "set_aside": aside.get(tracker),
        }
        for tracker, offer in placement.trackers.items()
    ]
    return {
        "version": BUILD,
        "workers": placement.workers,
        "jobs": len(jobs),
        "trackers": trackers,
        "lost": _missing(placement, records),
    }
