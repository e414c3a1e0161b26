"""A model as the checker reads it: an ordinary model file, with the plainest of that format's constructs."""

from collections.abc import Iterator

import numpy as np

from cmdp_lp.formats.saved import by_state_document, terminal_document
from cmdp_lp.inputs.files import JsonObject
from cmdp_lp.inputs.numerals import written
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.dynamics import Name, Stage
from cmdp_lp.model.endings import as_given
from cmdp_lp.model.listing import Listing
from cmdp_lp.model.relisting import exact_listing, exact_start
from cmdp_lp.model.signals import Target, exact_signal, parse_signal

_ROUNDING = (
    "Every number counts exactly as written. One that the source held in floating point is rounded: it is "
    "its shortest decimal. Where rounding keeps a row's probabilities from summing to 1, they are normalised: "
    "divided by their exact sum."
)


class ModelFile:
    """`document` has the same optimum as the model, and `notes` say where it differs from the source."""

    def __init__(self, model: CMDP) -> None:
        self._model = model
        self._dynamics = as_given(model.dynamics)
        self._stages = self._dynamics.stages[: model.horizon]
        self._listings = [exact_listing(stage) for stage in self._stages]
        self._has_endings = any(listing.sink is not None for listing in self._listings)
        self._until = None if model.until is None else Target.of(self._dynamics, model.until)
        self._labels: dict[str, Target] = {}
        self._columns: dict[str, str] = {}  # the model's signal, by the file's name for it
        self.document = self._document()
        self.notes = [*model.notes, *self._changes(), _ROUNDING]

    def _document(self) -> JsonObject:
        model = self._model
        objective, *limited = map(self._signal, model.posed.used_signals)
        until = self._until and self._listed(self._until)
        steps = list(map(self._step, self._stages, self._listings))
        terminal = {
            name: paid for name, paid in terminal_document(self._dynamics).items() if name in self._columns
        }
        document = {
            "format": "cmdp/3" if terminal else "cmdp/2",
            "name": model.name or None,
            "discount": written(model.exact_discount),
            "horizon": model.horizon,
            "until": until,
            "average": model.average or None,
            "objective": {model.objective.sense: objective},
            "constraints": [
                {"signal": signal, bound.side: written(bound.exact_limit)}
                for signal, bound in zip(limited, model.constraints)
            ],
            "initial": by_state_document(exact_start(model.start), self._dynamics),
            "labels": {label: self._names(target) for label, target in self._labels.items()} or None,
            "state_order": list(self._dynamics.states),
            "action_order": list(self._dynamics.actions),
            **(steps[0] if len(steps) == 1 else {"steps": steps}),
            "terminal": terminal or None,
        }
        return {key: value for key, value in document.items() if value is not None}

    def _names(self, target: Target) -> list[Name]:
        return [self._dynamics.states[state] for state in np.flatnonzero(target.members).tolist()]

    def _listed(self, target: Target) -> str:
        """The user's own words for some states, if the checker reads them as we do. Otherwise a new label."""
        text = target.name
        states = self._dynamics.state_numbers
        parts = [part.strip() for part in text.split(",")]
        is_ambiguous = bool({"[", "]"} & set(text)) or (len(parts) > 1 and any("," in state for state in states))
        if not is_ambiguous and all(part in states for part in parts):
            return text
        label = text if text.isidentifier() else "listed"
        while {label, f"{label}.0"} & states.keys() or self._labels.get(label, target).name != text:
            label += "_"
        self._labels[label] = target
        return label

    def _signal(self, name: str) -> str:
        """Its name in the file. What it pays is noted as a column, unless the checker can work that out."""
        signal = parse_signal(self._dynamics, name)
        if signal.target is None:
            text = signal.plain
            self._columns[text] = signal.plain
        else:
            listed = self._listed(signal.target)
            text = f"{'avoid' if signal.avoids else 'reach'}[{listed}]"
            if self._has_endings or signal.plain in self._stages[0].signals:
                self._columns[f"enter[{listed}]"] = signal.plain
        for stop in signal.stops[signal.is_chance :]:
            text += f" {'until' if stop in signal.required else 'before'}[{self._listed(stop)}]"
        return text

    def _step(self, stage: Stage, listing: Listing) -> JsonObject:
        states = np.array(self._dynamics.states, object)
        actions = np.array(self._dynamics.actions, object)
        target = listing.target
        if self._until and listing.landing is not None:
            target = np.where(self._until.members[listing.landing], listing.landing, target)
        moves = zip(states[listing.state], actions[listing.action], states[target], listing.probability.written())
        pairs = list(zip(states[stage.pair_state], actions[stage.pair_action]))
        loops = [(*pairs[pair], pairs[pair][0], 1) for pair in np.flatnonzero(stage.added)]
        signals = {}
        for column, signal in self._columns.items():
            if entries := listing.by_pair.get(signal):
                rows = zip(states[entries.state], actions[entries.action], entries.values.written())
                signals[column] = [row for row in rows if row[2]]
            else:
                values = exact_signal(self._dynamics, stage, signal)
                signals[column] = [(*pair, written(value)) for pair, value in zip(pairs, values) if value]
        return {"transitions": [*moves, *loops], "signals": signals}

    def _changes(self) -> Iterator[str]:
        if any(stage.added.any() for stage in self._stages):
            yield "A state with no rows is given one that stays there."
        if self._has_endings:
            yield "A move that ends an episode leads to the absorbing state, unless it lands on the target."
        if worked_out := [column for column, signal in self._columns.items() if signal not in self._model.signals]:
            yield f"We worked out what these signals pay on each move: {', '.join(worked_out)}."
        for label, target in self._labels.items():
            if label != target.name:
                yield f"The label {label} stands for {target.name}."
        if self._dynamics.valuations is not None:
            yield "The states' variables are left out."
