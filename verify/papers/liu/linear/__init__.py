"""Chapter 3 of Liu's thesis: linear function approximation, with global access."""

from verify.papers.liu import chapter

CHAPTER_3 = chapter(
    3,
    {
        r"$\mathrm{OG}$": r"the mean gap of the iterates, $\frac{1}{T}∑_t(V_r^* - V_r^{π_t})$",
        "$R^p$": (
            r"the primal regret, $∑_t ⟨π^* - π_t, \hat{Q}_r + λ_t⋅\hat{Q}_c⟩$, in the mean over $π^*$'s states"
        ),
        "$R^d(λ)$": r"the dual regret, $∑_t(λ_t - λ)(\hat{V}_c^{π_t} - b)$",
        r"$\hat{Q}$, $\hat{V}$, $\tilde{ε}$": r"the learner's estimates, and a bound on $‖Q - \hat{Q}‖_∞$",
        "$φ$, $ε_b$": "the features, and the least error with which they can fit every $Q$",
        "$C$, $G$, $m$, $H$": "the coreset of pairs, its design matrix, and the number and length of the rollouts",
        r"$\mathrm{KL}$": "the Kullback–Leibler divergence, in the mean over $π^*$'s states",
    },
)
