// Probabilistic PCA with covariates, version 1: the substitute confounder.
//
//   x ~ normal(loadings * z + coefficients' * f, noise_sd),   z ~ normal(0, 1)
//
// z is integrated out, and so are the coefficients, under a flat prior. The data then enter only as
// cross-products, and a gradient costs the same for any number of people.
//
// The loadings are identified only up to rotation, so they are lower triangular in an orthonormal
// basis. The prior on the diagonal makes loadings * loadings' distributed as if every loading were
// normal(0, prior_loading), whatever the basis.
//
// Contract
//   Inputs   The data block. The causes are standardised.
//   Starts   The pipeline proposes pivot, below and noise.
//   Outputs  It reads loadings, noise_sd and held_out, and takes x to be normal given f.
//   Switch   with_coefficients = 0 turns off the largest output.
functions {
  /** The log density of n independent rows with mean 0, from their summed outer products. */
  real rows_log_lik(data matrix scatter, data real n, matrix loadings, vector noise_sd) {
    int D = rows(loadings);
    int K = cols(loadings);
    vector[D] precision = inv_square(noise_sd);
    real log_det = 2 * sum(log(noise_sd));
    real distance = dot_product(diagonal(scatter), precision);
    if (K > 0) {
      // By Woodbury's identity, only a K by K matrix need be factorised.
      matrix[D, K] scaled = diag_pre_multiply(precision, loadings);
      matrix[K, K] signal = crossprod(diag_pre_multiply(inv(noise_sd), loadings));
      matrix[K, K] root = cholesky_decompose(add_diag(signal, 1));
      matrix[K, D] explained = mdivide_left_tri_low(root, scaled');
      log_det += 2 * sum(log(diagonal(root)));
      distance -= sum((explained * scatter) .* explained);
    }
    return -0.5 * (n * (D * log(2 * pi()) + log_det) + distance);
  }
}
data {
  int<lower=1> N;                     // people
  int<lower=1> D;                     // causes
  int<lower=0, upper=D> K;            // factors
  int<lower=0, upper=N> P;            // covariate columns, the intercept included
  matrix[D, D] xx;                    // x' * x
  matrix[P, D] fx;                    // f' * x
  matrix[P, P] ff;                    // f' * f
  matrix[D, D] basis;                 // orthonormal, with the first K columns near the loadings
  int<lower=0, upper=1> shared_noise; // 1 for one noise level, 0 for one for each cause

  real<lower=0> prior_loading;        // SD of a loading
  // The inverse gamma prior on a noise variance. Its thin lower tail keeps a factor from becoming
  // a copy of one cause.
  real<lower=0> prior_noise_shape;
  real<lower=0> prior_noise_scale;

  int<lower=0> N_held;                // people who are not fitted
  matrix[D, D] held_scatter;          // their summed outer products, with covariates taken out
  int<lower=0, upper=1> with_coefficients;
}
transformed data {
  matrix[P, D] least_squares = mdivide_left_spd(ff, fx);
  matrix[D, D] scatter = P > 0 ? xx - fx' * least_squares : xx;
}
parameters {
  vector<lower=0>[K] pivot;                    // the diagonal
  vector[D * K - (K * (K + 1)) %/% 2] below;   // column by column
  vector<lower=0>[shared_noise ? 1 : D] noise;  // variances
}
transformed parameters {
  matrix[D, K] loadings;
  vector[D] noise_sd = sqrt(shared_noise ? rep_vector(noise[1], D) : noise);
  {
    matrix[D, K] triangle = rep_matrix(0, D, K);
    int used = 0;
    for (k in 1 : K) {
      triangle[k : D, k] = append_row(pivot[k], below[used + 1 : used + D - k]);
      used += D - k;
    }
    loadings = basis * triangle;
  }
}
model {
  for (k in 1 : K) {
    target += (K - k) * log(pivot[k]);
  }
  target += normal_lpdf(pivot | 0, prior_loading);
  target += normal_lpdf(below | 0, prior_loading);
  target += inv_gamma_lpdf(noise | prior_noise_shape, prior_noise_scale);
  target += rows_log_lik(scatter, N - P, loadings, noise_sd);
}
generated quantities {
  real log_lik = rows_log_lik(scatter, N - P, loadings, noise_sd);
  real held_out = rows_log_lik(held_scatter, N_held, loadings, noise_sd);
  matrix[with_coefficients * P, D] coefficients;
  if (with_coefficients * P > 0) {
    matrix[P, D] white = to_matrix(normal_rng(zeros_vector(P * D), 1), P, D);
    matrix[D, D] covariance = add_diag(tcrossprod(loadings), square(noise_sd));
    coefficients = least_squares
                   + (cholesky_decompose(ff)' \ white) * cholesky_decompose(covariance)';
  }
}
