"""Chapter 4 of Liu's thesis. K counts episodes, T = HK, p is the run's δ, and d is the features' dimension.

With m constraints, the corrected bounds take 1 + mχ for 1 + χ, and a dual regret and a union bound for each.
"""

from verify.papers.liu import chapter

CHAPTER_4 = chapter(
    4,
    {
        "$K$, $H$, $T$": "the episodes (the parameter T), the horizon, and in this chapter $HK$; $h$ is a step",
        "$d$, $p$": "in this chapter, the features' dimension, and $δ$",
        r"$\mathrm{Regret}$, $\mathrm{Violation}$": (
            "totals over the episodes: $∑_k(V_r^* - V_r^{π^k})$ and $[∑_k(b - V_c^{π^k})]_+$"
        ),
        "$Q^k$, $V^k$, $Γ$": "the optimistic estimates in episode $k$, and their bonus, which $β$ scales",
        "$ι$": "the prediction error $x + PV^k - Q^k$ of a signal $x$",
        "$α$, $η$, $θ$, $χ$": "the primal and dual step sizes, the uniform policy's share, and the cap on $λ$",
        "$B_K$": r"$\frac{α(1 + χ)^2 H^3 K}{2} + θ(1 + χ)H^2 K + (θ K + 1)H\frac{\log(A)}{α}$",
        "$M$, $D$": "the martingale of eq. (4.20), and the Kullback–Leibler divergence",
        "$ψ$, $φ$, $Λ$": "the features of the kernel and of the signals, and a regression's Gram matrix",
    },
)
