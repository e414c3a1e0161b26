"""Policies from files: cmdp-policy/1, the JSON of `solve`, a table, an .npy, or a trace in an .npz."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cmdp_lp.errors import InputError, argument, shown, unknown
from cmdp_lp.formats.archives import read_npy, read_npz
from cmdp_lp.formats.documents import a_numeral, an_object, columns_of, parse_document, require_format, required
from cmdp_lp.formats.table import POLICY_FIELDS, SUFFIXES, ListedPolicy
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.files import JsonObject, Location, decode, reading, suffix_of
from cmdp_lp.inputs.validators import of_type
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.dynamics import Dynamics, Name
from cmdp_lp.model.names import index_of
from cmdp_lp.model.policy import MEMORY_FORMAT, POLICY_FORMAT, Iterates, Mixture
from cmdp_lp.model.policy_arrays import as_mixture, iterates_of, mixture_of, normalised_rows
from cmdp_lp.model.probabilities import require_finite, require_probabilities
from cmdp_lp.numbers.arrays import Floats, Ints
from cmdp_lp.results import RESULT_FORMAT


def load_policy(model: CMDP, path: Location) -> Mixture:
    """A policy from a .json, .csv, .tsv, .xlsx or .npy file. An .npz trace gives its even mixture.

    What was inferred while reading is in its `notes`.

    >>> model = cmdp_lp.load("example:rover")
    >>> cmdp_lp.solve(model).policy.save("policy.json")
    >>> len(cmdp_lp.load_policy(model, "policy.json"))
    1
    """
    found = read_policy(model, path)
    return found.policies if isinstance(found, Iterates) else found


def read_policy(model: CMDP, path: Location) -> Mixture | Iterates:
    suffix = suffix_of(path)
    with reading(path):
        if suffix in (".json", *SUFFIXES):
            dynamics = model.posed.decisions.dynamics
            notes: list[str] = []
            timed = model.horizon is not None
            policies = listed_policies(path, timed, dynamics.state_numbers, dynamics.action_numbers, notes)
            return mixture_of_listed(model, policies, notes)
        if suffix == ".npy":
            return as_mixture(model, read_npy(path))
        if suffix == ".npz":
            arrays = read_npz(path)
            if "policies" not in arrays:
                raise InputError(f"A trace needs the array 'policies' (T, S, A); found {shown(list(arrays))}.")
            return iterates_of(model, arrays["policies"], arrays.get("multipliers"))
        raise InputError(f"A policy is a file that ends in one of .json, {', '.join(SUFFIXES)}, .npy, .npz.")


def listed_policies(
    path: Location, timed: bool, states: Collection[str], actions: Collection[str], notes: list[str]
) -> list[ListedPolicy]:
    """The components in a .json or a table. The names that are known help to tell how a table is laid out.

    What is inferred is added to `notes`.
    """
    if suffix_of(path) == ".json":
        decoded = decode(path)
        notes += decoded.notes
        return _from_document(parse_document(decoded.utf8.decode()))
    from cmdp_lp.formats.table import policies

    return policies.read(path, timed, states, actions, notes)


def _from_document(document: JsonObject) -> list[ListedPolicy]:
    if "policy" in document:
        require_format(document, RESULT_FORMAT)
        if document["policy"] is None and document.get("mixture"):
            return _from_components(document["mixture"], "mixture")
        if document["policy"] is None:
            raise InputError(f"This result holds no policy: its status is {shown(str(document.get('status')))}.")
        return [_from_rows(document["policy"], "policy")]
    require_format(document, POLICY_FORMAT, MEMORY_FORMAT)
    document = an_object(document, "The policy", ("format", "components"))
    return _from_components(required(document, "components", "The policy"), "components")


def _from_components(listed_components: Any, key: str) -> list[ListedPolicy]:
    components = of_type(listed_components, list, repr(key))
    policies = []
    for index, given in enumerate(components):
        place = f"{key}[{index}]"
        component = an_object(given, place, ("weight", "rows"))
        weight = component.get("weight", 1) if len(components) == 1 else required(component, "weight", place)
        listed = _from_rows(required(component, "rows", place), f"{place}.rows")
        policies.append(replace(listed, weight=float(a_numeral(weight, f"{place}.weight"))))
    return policies


def _from_rows(rows: Any, place: str) -> ListedPolicy:
    timed = bool(of_type(rows, list, place)) and isinstance(rows[0], list) and len(rows[0]) == len(POLICY_FIELDS)
    (*steps, states, actions), chances = columns_of(rows, place, POLICY_FIELDS if timed else POLICY_FIELDS[1:])
    return ListedPolicy(
        steps[0] if timed else None, states, actions, chances.floats, lambda row: f"{place}[{row}]"
    )


def mixture_of_listed(model: CMDP, policies: Sequence[ListedPolicy], notes: list[str]) -> Mixture:
    limits.require_within(
        "entries in a mixture", len(policies) * len(model.posed.decisions.action), limits.DENSE_ENTRIES
    )
    rows = [_by_row(model, policy, notes) for policy in policies]
    mixture = mixture_of(model, np.array([policy.weight for policy in policies]), rows)
    return replace(mixture, notes=tuple(f"The policy: {note}" for note in dict.fromkeys(notes)))


def _by_row(model: CMDP, policy: ListedPolicy, notes: list[str]) -> Floats:
    """Listed probabilities, laid out as the model's decisions and checked. Repeated rows add."""
    decisions = model.posed.decisions
    dynamics = decisions.dynamics
    size = len(dynamics.states)
    place = policy.place
    is_undefined = np.isnan(policy.chances)
    chances = np.where(is_undefined, 0.0, policy.chances)
    require_probabilities(chances, place)
    require_finite(chances, "the probability", place)
    state = _states(dynamics, policy.states, place)
    action = _numbered(policy.actions, dynamics.action_numbers)
    if policy.steps is None:
        limits.require_within("entries over all steps", len(state) * (model.horizon or 1), limits.DENSE_ENTRIES)
        listed = np.tile(np.arange(len(state)), model.horizon or 1)
        point = (np.arange(model.horizon or 1)[:, None] * size + state).ravel()
    else:
        listed = np.arange(len(state))
        point = _steps(model, policy.steps, place, notes) * size + state
    undefined_points = point[is_undefined[listed]]
    played = (chances[listed] > 0) & ~decisions.added[decisions.first_row[point]]
    listed = listed[played]
    point = point[played]
    keys = decisions.point * len(model.actions) + decisions.action
    wanted = point * len(model.actions) + action[listed]
    rows = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    stray = (keys[rows] != wanted) | (action[listed] < 0)
    if stray.any():
        row = int(listed[np.argmax(stray)])
        where = decisions.place(int(point[np.argmax(stray)]))
        name = policy.actions[row]
        if action[row] < 0:
            raise InputError(f"{place(row)}: {unknown('action', name, model.actions)}")
        raise InputError(
            f"{place(row)}. {where}: the policy plays action {shown(name)}, which does not exist there."
        )
    given = np.bincount(rows, chances[listed], len(keys)).astype(float)
    is_given = ~np.isin(decisions.point, undefined_points)
    by_row: Floats = normalised_rows(model, np.where(is_given, given, np.nan)[None])[0]
    if np.count_nonzero(given) < len(rows):
        notes.append("Merged repeated rows: their probabilities add.")
    rows = rows[is_given[rows]]
    if not np.allclose(by_row[rows], given[rows], rtol=1e-12, atol=0):
        notes.append("Renormalised probabilities that did not sum to 1.")
    return by_row


def _states(dynamics: Dynamics, names: Sequence[Name], place: Callable[[int], str]) -> Ints:
    """A state may be given by its name, or by its variables."""
    found: dict[Name, int] = {}
    for row, name in enumerate(names):
        if name not in found:
            try:
                found[name] = dynamics.find_state(name)
            except InputError as error:
                raise InputError(f"{place(row)}: {error}") from None
    return np.array([found[name] for name in names], dtype=np.int64)


def _numbered(names: Sequence[Name], numbers: dict[str, int]) -> Ints:
    """Each name's index, or −1."""
    found = {}
    for name in set(names):
        index = index_of(name, numbers)
        found[name] = -1 if index is None else index
    return np.array([found[name] for name in names], dtype=np.int64)


def _steps(model: CMDP, steps: Sequence[Name], place: Callable[[int], str], notes: list[str]) -> Ints:
    if model.horizon is None:
        raise InputError(f"The policy has steps, and the model has no horizon. Give {argument('horizon', 'H')}.")
    step = _numbered(steps, {str(number): number for number in range(model.horizon + 1)})
    if step.min() == 1 and step.max() == model.horizon:
        notes.append("Read the steps as counted from 1, since the last is the horizon.")
        return step - 1
    outside = (step < 0) | (step == model.horizon)
    if outside.any():
        row = int(np.argmax(outside))
        raise InputError(
            f"{place(row)}: the step is {shown(steps[row])}; steps run from 0 to {model.horizon - 1}."
        )
    return step
