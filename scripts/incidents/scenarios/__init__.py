"""Each function here stages one scenario, and returns what happened and what an analysis should say of it."""
