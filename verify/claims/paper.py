"""Where a claim comes from, and which question it answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Question = Literal[
    "assumptions",
    "duality",
    "multipliers",
    "optimisation",
    "concentration",
    "implementation",
    "other",
    "guarantee",
]


class Heading(NamedTuple):
    title: str
    asks: str


QUESTIONS: dict[Question, Heading] = {  # in the order of a report
    "assumptions": Heading("Assumptions", "Is the model of the kind that the paper studies?"),
    "duality": Heading("Duality", "Do the multipliers price the limits?"),
    "multipliers": Heading("Bounds on λ*", "How large are the multipliers?"),
    "optimisation": Heading("Optimisation", "How well do the iterations solve their problem?"),
    "concentration": Heading("Concentration", "How close are the estimates to the truth?"),
    "implementation": Heading("Implementation", "Does the run follow its algorithm?"),
    "other": Heading("Further checks", ""),
    "guarantee": Heading("The final guarantee", "How good is the policy on the true model?"),
}

NOTATION = {  # that all papers share
    "$S$, $A$, $d$": "the numbers of states, actions and constraints",
    "$γ$, $h$": r"the discount, and the effective horizon $\frac{1}{1 - γ}$",
    "$P$, $r$, $c$, $b$": (
        "the transitions, reward, constraint signals and limits. Costs have their signs reversed, so that every "
        "limit reads $V_c ≥ b$"
    ),
    "$V_r^π$, $V_c^π$, $Q^π$": "the values of a policy $π$ from the start, and its action values",
    "$π^*$, $V_r^*$, $λ^*$": "the true CMDP's optimal policy, its value, and the optimal multipliers",
    "$ζ^*$, $ζ$": r"the Slater constant, $\max_π \min_i(V_{c_i}^π - b_i)$, and a lower bound on it",
    "$ε$, $δ$": "the error allowed, and the probability of failure",
    "$T$, $π_t$, $λ_t$, $U$": "the iterations, the policy and multipliers of each, and the cap on a multiplier",
    "gap, violation": (
        "$V_r^* - V_r^π$, and the greatest $b_i - V_{c_i}^π$. Either is negative where there is room"
    ),
    "ratio": "measured/bound for $≤$, and bound/measured for $≥$. Near 1 a bound is tight; above 1 it is missed",
}


@dataclass(frozen=True)
class Paper:
    name: str  # as a row cites it
    reference: str = ""  # in full, for the foot of a page
    notation: Mapping[str, str] = field(default_factory=dict, hash=False)  # each symbol, with its meaning
