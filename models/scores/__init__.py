"""What a predictive score holds, whether it comes from a belief or from a fit."""
