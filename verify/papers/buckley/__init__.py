"""Buckley et al., and chapter 2 of Liu's thesis, which is their case d = 1.

All is in unit scale but duality and the guarantees.
"""

from verify.claims.paper import Paper

NOTATION = {
    "$N$": r"the samples of each state–action pair, from which $\hat{P}$ is estimated",
    r"$\hat{V}$": (
        r"a value under $\hat{P}$; the empirical CMDP has $\hat{P}$, the reward $r_p$ and the limits $b'$"
    ),
    "$r_p$, $ω$": "the reward, perturbed by noise that is uniform on $[0, ω]$",
    "$b'$, $Δ$, $ε'$": "the shifted limits: $b + Δ$ in the strict setting, and $b - ε'$ in the relaxed one",
    r"$\hat{π}^*$, $\hat{λ}^*$": "the empirical CMDP's optimal policy and multipliers",
    r"$\bar{π}$": "the mixture that draws one of the $T$ policies evenly, and follows it for ever",
    r"$\mathrm{dev}_c(π)$": (
        r"the sampling error $|V_c^π - \hat{V}_c^π|$, for the worst constraint; likewise for $r_p$"
    ),
    "$g_t$": r"the empirical margins of iterate $t$: $\hat{V}_c^{π_t} - b'$",
    "$η$, $ε_1$, $Λ$": "the dual step size, and the spacing of the net $Λ$ to which each multiplier is rounded",
    r"$ε_\mathrm{opt}$, $κ$": r"the error allowed on the empirical CMDP, and $U - ‖\hat{λ}^*‖_∞$",
    "$ι$": "the least lead, over the states, of the best action over the second best",
    "$C(δ)$": (
        r"$72\log(16f_{\max}⋅SAh^2 \log(eh)/(ιδ))$, where $f_{\max}$ is the greatest reward that is planned for"
    ),
    "$C'(δ)$": r"$72\log(4S\log(eh)/δ)$",
    r"$\tilde{C}$": r"$C$ at $\frac{δ}{(d + 1)|Λ|^d}$, which pays for a union bound over the net and the signals",
    "$N_R$, $N_S$": "the samples that the proofs of Theorems 3 and 4 need, for every deviation to fit its share",
}

BUCKLEY = Paper(
    "Buckley et al.",
    "Max Buckley, Konstantinos Papathanasiou and Andreas Spanopoulos, Primal-Dual Sample Complexity Bounds for "
    "Constrained Markov Decision Processes with Multiple Constraints.",
    NOTATION,
)
