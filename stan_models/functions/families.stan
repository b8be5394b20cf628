// Log probabilities with one value a person, for the families other than the normal.
//
// Pass these functions variables: stanc's optimiser repeats an expression wherever it is used.

/** log Bernoulli(y | inv_logit(eta)), elementwise. */
vector bernoulli_terms(data vector y, vector eta) {
  return y .* eta - log1p_exp(eta);
}

/** log Poisson(y | exp(eta)), elementwise. */
vector poisson_terms(data vector y, vector eta) {
  return y .* eta - exp(eta) - lgamma(y + 1);
}

/** log Beta(y) with mean inv_logit(eta), elementwise. The two shapes add up to `precision`. */
vector beta_terms(data vector y, vector eta, real precision) {
  vector[rows(y)] a = precision * inv_logit(eta);
  vector[rows(y)] b = precision * inv_logit(-eta);
  return (a - 1) .* log(y) + (b - 1) .* log1m(y) - lgamma(a) - lgamma(b) + lgamma(precision);
}

/** The log of the standard Student-t density over the standard normal's, at zero. */
real student_peak(data real df) {
  return student_t_lpdf(0 | df, 0, 1) - std_normal_lpdf(0);
}

/** The log of the standard Student-t distribution function, elementwise. */
vector student_log_below(vector z, data real df) {
  vector[rows(z)] result = z;
  if (df == 4) {
    // The default has a closed form, x^2 (3 - 2 x), which is many times as fast.
    vector[rows(z)] log_x = -log1p_exp(-2 * asinh(0.5 * z));
    result = 2 * log_x + log(3 - 2 * exp(log_x));
  } else {
    for (i in 1 : rows(z)) {
      // Slices of one element, since a scalar index would switch off the fast memory layout.
      real term = student_t_lcdf(sum(z[i : i]) | df, 0, 1);
      result[i : i] = rep_vector(term, 1);
    }
  }
  return result;
}

/** The log of the standard Student-t probability between low and high, elementwise. */
vector student_log_between(vector low, vector high, data real df) {
  // The interval is mirrored into the lower tail, where the probabilities keep their precision.
  vector[rows(low)] top = 0.5 * (high - low - abs(high + low));
  vector[rows(low)] bottom = top - (high - low);
  vector[rows(low)] log_top = student_log_below(top, df);
  return log_top + log1m_exp(student_log_below(bottom, df) - log_top);
}

/** The centre of an outcome: its linear predictor, through the family's link. */
vector centre_of(int family, vector linear, row_vector link) {
  vector[rows(linear)] eta = link[1] + link[2] * linear;
  return family <= 2 ? linear : family == 4 ? exp(eta) : inv_logit(eta);
}

/** A new value of an outcome. `shape` is as in the models' data block. */
real outcome_rng(int family, real centre, real sigma, real shape) {
  if (family == 1) {
    return normal_rng(centre, sigma);
  } else if (family == 2) {
    return student_t_rng(shape, centre, sigma);
  } else if (family == 3) {
    return bernoulli_rng(centre);
  } else if (family == 4) {
    return centre < 1e9 ? poisson_rng(centre) : centre; // Stan draws no larger count
  }
  return beta_proportion_rng(fmin(fmax(centre, 1e-9), 1 - 1e-9), shape / square(sigma));
}
