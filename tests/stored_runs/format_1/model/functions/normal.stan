// Standard normal probabilities with one value a person. Stan's own vectorised functions
// return only the sum, and a mixture needs each person's term.
//
// Pass these functions a variable: stanc's optimiser repeats an expression wherever it is used.

/** log Phi(z), elementwise, accurate far into the lower tail. */
vector log_below(vector z) {
  vector[rows(z)] result;
  // erfc underflows near z = -38. The 8-norm is a quick bound on the largest |z|.
  if (dot_self(square(square(z))) < 36 ^ 8) {
    result = log(erfc(z * -inv(sqrt2()))) - log(2);
  } else {
    // `excess` is min(z + 36, 0), written with abs because fmin switches off the fast layout.
    vector[rows(z)] shifted = z + 36;
    vector[rows(z)] excess = 0.5 * (shifted - abs(shifted));
    // Past -36, Phi(z) is phi(z) / (|z| + 1 / |z|) to within 2e-6.
    vector[rows(z)] far = 36 - excess;
    result = log(0.5 * erfc((excess - z) * inv(sqrt2()))) - 0.5 * (square(far) - 36 ^ 2)
             - log((far + inv(far)) * inv(36 + inv(36)));
  }
  return result;
}

/** log(Phi(high) - Phi(low)), elementwise. */
vector log_between(vector low, vector high) {
  // The interval is mirrored into the lower tail, where Phi keeps its precision.
  vector[rows(low)] top = 0.5 * (high - low - abs(high + low));
  vector[rows(low)] bottom = top - (high - low);
  vector[rows(low)] log_top = log_below(top);
  return log_top + log1m_exp(log_below(bottom) - log_top);
}
