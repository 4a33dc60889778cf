"""Which cues of a sentence reach which terms: ConText's idea, with rules for lists and forms."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cohortml.text.mentions.lexicon import Role
from cohortml.text.mentions.status import NoteSection, Status

# How many other words may lie between a cue and its term. Each item of a list counts afresh.
REACH_BEFORE = {Status.REPAIRED: 4, Status.UNCERTAIN: 6, Status.NEGATED: 8, Status.SOMEONE_ELSE: 12}
REACH_AFTER = {Status.REPAIRED: 5, Status.UNCERTAIN: 4, Status.NEGATED: 5, Status.SOMEONE_ELSE: 5}
SHORT_REACH = 3
FARTHEST_REACH = max(REACH_BEFORE.values())
SECTION_STATUS: dict[int, Status] = {
    NoteSection.SURGICAL_HISTORY: Status.REPAIRED,
    NoteSection.QUESTION: Status.UNCERTAIN,
    NoteSection.LEAFLET: Status.UNCERTAIN,
    NoteSection.NEGATIVES: Status.NEGATED,
    NoteSection.FAMILY: Status.SOMEONE_ELSE,
}
END = Role(kinds=frozenset({"stop"}))
_BREAKS = {"stop", "comma", "close", "open", "separator"}


class Item(NamedTuple):
    """A term or cue. A sentence is a sequence of them, closed by END."""

    role: Role
    # How many words that are neither come just before it.
    gap: int


def statuses(items: Sequence[Item], sections: Sequence[int]) -> Iterator[Status]:
    """The status of each term, given the section that each item stands in."""
    kinds = frozenset().union(*[item.role.kinds for item in items])
    for at, item in enumerate(items):
        if item.role.concept is None:
            continue
        before, answer = _cues_before(items, at), _answer(items, at)
        if answer is not None:
            found = {answer} | (before & {Status.SOMEONE_ELSE})
        else:
            found = before | _cues_after(items, at)
        if "generic" in kinds or ("or" in kinds and _is_alternative(items, at)):
            found.add(Status.UNCERTAIN)
        implied = SECTION_STATUS.get(sections[at])
        says_otherwise = found and implied != Status.SOMEONE_ELSE
        if implied and not says_otherwise and not _has(items[:at], "patient"):
            found.add(implied)
        if "planned" in kinds:
            found.discard(Status.REPAIRED)
        yield max(found, default=Status.AFFIRMED)


def _has(items: Sequence[Item], kind: str) -> bool:
    return any(kind in item.role.kinds for item in items)


def _cues_before(items: Sequence[Item], at: int) -> set[Status]:
    found: set[Status] = set()
    # The statuses whose cues can still reach the term as we walk away from it.
    open_to = set(REACH_BEFORE)
    words = brackets = 0
    is_asserted = False
    for place in range(at - 1, -1, -1):
        role, kinds = items[place].role, items[place].role.kinds
        if brackets or "close" in kinds:
            brackets += ("close" in kinds) - ("open" in kinds)
            if not (role.before and not brackets):
                continue
        words += items[place + 1].gap
        cue = role.before
        if cue in open_to and words <= _reach(role, REACH_BEFORE[cue]) and _leads(items, place):
            found.add(cue)
            is_asserted = True
        if "stop" in kinds or role.header is not None:
            break
        if kinds & {"patient", "report"}:
            open_to.discard(Status.SOMEONE_ELSE)
        is_asserted |= "asserting" in kinds
        if "definite" in kinds and place == at - 1 and words <= 1:
            open_to -= {Status.NEGATED, Status.UNCERTAIN}
        if kinds & {"comma", "joint"}:
            if is_asserted or ("comma" in kinds and not _is_listed(items, place, at)):
                open_to &= {Status.SOMEONE_ELSE}
            open_to.discard(Status.REPAIRED if words else Status.AFFIRMED)
            words = 0
        elif "phrase_end" in kinds or ("separator" in kinds and not _follows_cue(items, place)):
            open_to &= {Status.SOMEONE_ELSE}
    return found


def _reach(role: Role, usual: int) -> int:
    return 1 if "adjacent" in role.kinds else SHORT_REACH if "short" in role.kinds else usual


def _follows_cue(items: Sequence[Item], place: int) -> bool:
    """As the colon does in "negative for: ASD"."""
    cue = items[place - 1].role
    return items[place].gap == 0 and cue.before is not None and cue.answer is None


def _leads(items: Sequence[Item], place: int) -> bool:
    """Whether a cue speaks of what follows, unlike "VSD: no, ..." and "VSD repair, ..."."""
    cue, following = items[place], items[place + 1]
    if following.gap == 0 and following.role.kinds & {"comma", "joint"}:
        return False
    ends_a_term = place > 0 and items[place - 1].role.concept is not None and cue.gap == 0
    return not (
        ends_a_term and cue.role.after == Status.REPAIRED and not _binds_ahead(items, place)
    )


def _binds_ahead(items: Sequence[Item], place: int) -> bool:
    """Whether a cue that can face either way faces the next term, as in "ASD, repaired VSD"."""
    role, following = items[place].role, items[place + 1]
    is_near = following.role.concept is not None and following.gap <= 1
    return is_near and role.before is not None and "between" not in role.kinds


def _is_listed(items: Sequence[Item], comma: int, at: int) -> bool:
    """Whether the term continues a list ("no VSD, ASD or PDA") or starts a new statement."""
    for role, _ in items[comma:]:
        if "or" in role.kinds:
            return True
        if role.kinds & {"stop", "phrase_end"}:
            break
    following = items[at + 1]
    stands_alone = items[at].gap == 0 and following.gap == 0
    return stands_alone and bool(following.role.kinds & {"stop", "comma", "joint", "seen"})


def _cues_after(items: Sequence[Item], at: int) -> set[Status]:
    found: set[Status] = set()
    words = 0
    # After "ASD, ..." or "ASD with ..." a cue counts only at once, or at the end of a list.
    has_moved_on = False
    for place in range(at + 1, len(items)):
        role, gap = items[place]
        words += gap
        cue, previous = role.after, items[place - 1].role
        at_once = gap == 0 and place == at + 2 and previous.concept is None
        cue = Status.NEGATED if _is_not_seen(items, place) else cue
        in_reach = cue and words <= _reach(role, REACH_AFTER[cue]) and (at_once or not has_moved_on)
        if cue and in_reach and not _binds_ahead(items, place):
            found.add(cue)
        if "stop" in role.kinds or (role.before and not cue) or role.header is not None:
            break
        if "joint" in role.kinds:
            following = items[place + 1]
            has_moved_on = words > 0 or following.role.concept is None or following.gap > 0
        elif role.kinds & {"comma", "phrase_end"}:
            has_moved_on = True
    return found


def _is_not_seen(items: Sequence[Item], place: int) -> bool:
    """Whether "not seen" starts here, with any adverb: "not convincingly demonstrated"."""
    if "not" not in items[place].role.kinds:
        return False
    following = items[place + 1]
    return "seen" in following.role.kinds and following.gap <= 2


def _answer(items: Sequence[Item], at: int) -> Status | None:
    """A form's answer to the term: "ASD: no", "ASD? Yes", "ASD (probable)"."""
    place = at + 1
    if items[place].gap == 0 and items[place].role.kinds & {"separator", "comma", "open"}:
        place += 1
    role, gap = items[place]
    if gap or role.answer is None:
        return None
    following = items[place + 1]
    if following.role.kinds & _BREAKS and following.gap == 0:
        return role.answer
    # The next field may follow on the same line, with nothing between.
    was_asked = "separator" in items[at + 1].role.kinds
    next_is_asked = any("separator" in item.role.kinds for item in items[place + 1 : place + 3])
    return role.answer if was_asked and next_is_asked else None


def _is_alternative(items: Sequence[Item], at: int) -> bool:
    """As both terms are in "PFO or small ASD"."""
    plain = [
        (place, item) for place, item in enumerate(items) if "asserting" not in item.role.kinds
    ]
    return any(
        at in (left, right)
        and "or" in middle.role.kinds
        and None not in (one.role.concept, other.role.concept)
        and middle.gap + other.gap <= 2
        for (left, one), (_, middle), (right, other) in zip(
            plain, plain[1:], plain[2:], strict=False
        )
    )
