from bdk.events import Event
from bdk.sessions import Session
from bdk.store import SaveSession, StoredSession


def event(session_id, index, text="hi"):
    return Event(type="message.completed", index=index, session_id=session_id, at="t", data={"text": text})


def save(session_id, version=1, indexes=(), *, holder=None, text="hi", principal="ann", **fields):
    session = Session(session_id=session_id, principal=principal, **fields)
    stored = StoredSession(session, version, max(indexes, default=-1) + 1, holder)
    return SaveSession(stored, [event(session_id, index, text) for index in indexes])


async def whole_log(store, session_id, start=0):
    log = []
    while page := await store.events(session_id, start):
        log += page
        start = page[-1].index + 1
    return log


def ids(sessions):
    return [stored.session.session_id for stored in sessions]


def keys(records):
    return [record.key for record in records]
