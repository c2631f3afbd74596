"""Advice on a skill, from the feedback that agents gave after using it."""

from sidecar import replies
from sidecar.memory.record import Record
from sidecar.store.database import Tx
from sidecar.store.queries import usage

_ENOUGH_TRIES = 3


def track_record(tx: Tx, skill: Record) -> replies.TrackRecord:
    feedback, is_enabled = usage.feedback(tx, skill.uid), skill.status == "enabled"
    tries = feedback["success"] + feedback["failure"] + feedback["rejected"]
    if tries < _ENOUGH_TRIES:
        advice = "narrow its trigger" if feedback["skipped"] >= 2 * _ENOUGH_TRIES else "needs more feedback"
    elif feedback["success"] >= 0.7 * tries:
        advice = "keep" if is_enabled else "enable"
    elif feedback["success"] >= 0.4 * tries:
        advice = "revise"
    else:
        advice = "disable" if is_enabled else "retire"
    return {"id": skill.id, "feedback": feedback, "recommendation": advice}
