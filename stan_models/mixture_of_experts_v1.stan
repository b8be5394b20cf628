// Mixture of experts, version 1.
//
// Person i belongs to one of K classes, with probabilities softmax(Z[i] * gamma): the gate.
// Given the class k, the outcomes are independent, and outcome j is normal about its own
// regression on X, with scale sigma[j, k].
//
// Contract
//   Inputs   The data block. Lognormal outcomes arrive logged. Outcomes and covariates arrive
//            standardised, so one set of priors suits any units.
//   Outputs  The pipeline reads gate_step, gamma, beta, sigma and the generated quantities.
//            Keep their names and shapes. Parameters that you add are reported as they are.
//   Switch   per_person = 0 turns all per-person output off.
//
// To change a prior, edit the model block. To change the likelihood, edit class_log_lik, and
// make `replicate` at the end of the file draw from the same distribution.
functions {
  #include functions/normal.stan
  #include functions/mixture.stan

  /** log p(person's outcomes | class): a row a person, a column a class. */
  matrix class_log_lik(matrix beta, matrix sigma, data matrix X, data array[] matrix pick,
                       data array[] vector y, data matrix exact, data array[] vector side,
                       data array[] vector half_width, data array[,] int censored,
                       data array[,] int rounded) {
    matrix[rows(X), cols(beta)] result;
    for (k in 1 : cols(beta)) {
      // Each exact value's density has a factor 1 / sigma. Missing values contribute nothing.
      vector[rows(X)] total = exact * -log(sigma[ : , k]);
      for (j in 1 : size(y)) {
        // sigma[j, k], read through a slice: a scalar index here would triple the run time.
        real scale = sum(sigma[j : j, k]);
        vector[rows(X)] z = (y[j] - X * (pick[j] * beta[ : , k])) / scale;

        // Exact values: the density.
        total += exact[ : , j] .* log_density(z);

        // Censored values: the probability of lying beyond the limit.
        if (censored[j, 1] > 0) {
          array[censored[j, 1]] int who = rows_in(censored[j]);
          vector[size(who)] limit = side[j][who] .* z[who];
          total += abs(side[j]) .* log_below(limit)[places_in(censored[j])];
        }

        // Coarsely rounded values: the probability of the interval that rounds to them.
        if (rounded[j, 1] > 0) {
          array[rounded[j, 1]] int who = rows_in(rounded[j]);
          vector[size(who)] middle = z[who];
          vector[size(who)] half = half_width[j][who] / scale;
          total += is_positive(half_width[j]) .* log_between(middle, half)[places_in(rounded[j])];
        }
      }
      result[ : , k] = total;
    }
    return result;
  }
}
data {
  int<lower=1> N;                             // people
  int<lower=1> K;                             // classes
  int<lower=1> J;                             // outcomes

  int<lower=1> Q;                             // gate columns
  matrix[N, Q] Z;                             // the first column is the intercept
  int<lower=0, upper=Q> anchor;               // column whose effects rise with the class; 0: none

  int<lower=1> P;                             // covariate columns, over all outcomes
  matrix[N, P] X;                             // the first column is the intercept
  int<lower=J> B;                             // regression coefficients in one class
  array[B] int<lower=1, upper=J> outcome_of;  // the outcome that each coefficient predicts
  array[B] int<lower=1, upper=P> column_of;   // the column of X that it multiplies

  array[J] vector[N] y;                       // the value, the limit or the interval's middle
  matrix<lower=0, upper=1>[N, J] exact;       // 1 where y is the value itself
  array[J] vector<lower=-1, upper=1>[N] side; // 1: the value is at most y; -1: at least y
  array[J] vector<lower=0>[N] half_width;     // above 0: the value is this close to y
  vector<lower=0>[J] sigma_floor;             // keeps a class from collapsing onto tied values
  vector[N] log_jacobian;                     // puts densities on the outcomes' original scale

  real<lower=0> prior_gate_intercept;         // SD of the log odds between two classes
  real<lower=0> prior_gate_effect;            // SD of a column's effect on those log odds
  real<lower=0> prior_intercept;              // SD of a class's mean outcome
  real<lower=0> prior_effect;                 // SD of a column's effect on an outcome
  real<lower=0> prior_scale_median;           // median of sigma above its floor
  real<lower=0> prior_scale_spread;           // SD of its logarithm

  int<lower=0, upper=1> use_priors;           // 0: flat priors, for maximum likelihood
  int<lower=0, upper=1> use_likelihood;       // 0: the prior alone
  int<lower=0, upper=4> per_person;           // which generated quantities to write
}
transformed data {
  array[J] matrix[P, B] pick = rep_array(rep_matrix(0, P, B), J); // pick[j] * beta: j's effects
  vector[B] beta_prior;
  for (b in 1 : B) {
    pick[outcome_of[b], column_of[b], b] = 1;
    beta_prior[b] = column_of[b] == 1 ? prior_intercept : prior_effect;
  }

  array[J, 1 + 2 * N] int censored;
  array[J, 1 + 2 * N] int rounded;
  for (j in 1 : J) {
    censored[j] = index_of(side[j]);
    rounded[j] = index_of(half_width[j]);
  }

  matrix[K - 1, K] to_effects = steps_to_effects(K);
  matrix[Q, K - 1] step_floor = rep_matrix(negative_infinity(), Q, K - 1);
  if (anchor > 0) {
    step_floor[anchor] = zeros_row_vector(K - 1);
  }
  matrix[J, K] scale_floor = rep_matrix(sigma_floor, K);
  real log_jacobian_sum = sum(log_jacobian);
}
parameters {
  matrix<lower=step_floor>[Q, K - 1] gate_step; // gate effects of class k + 1 minus class k
  matrix[B, K] beta;                            // regression coefficients, a column a class
  matrix<lower=scale_floor>[J, K] sigma;        // residual SDs
}
transformed parameters {
  matrix[Q, K] gamma = gate_step * to_effects;  // gate effects; each row sums to zero
}
model {
  // Every term keeps its constant, so that ELBOs can be compared between models.
  if (use_priors) {
    for (q in 1 : Q) {
      target += class_contrast_lpdf(gamma[q] | q == 1 ? prior_gate_intercept : prior_gate_effect);
    }
    if (anchor > 0) {
      target += lgamma(K + 1); // the constraint keeps one of the K! orders of the classes
    }
    for (k in 1 : K) {
      target += normal_lpdf(beta[ : , k] | 0, beta_prior);
      target += lognormal_lpdf(sigma[ : , k] - sigma_floor | log(prior_scale_median),
                               prior_scale_spread);
    }
  }
  if (use_likelihood) {
    matrix[N, K] gate = Z * gamma;
    matrix[N, K] joint = gate + class_log_lik(beta, sigma, X, pick, y, exact, side, half_width,
                                              censored, rounded);
    target += sum(log_sum_exp_rows(joint)) - sum(log_sum_exp_rows(gate)) + log_jacobian_sum;
  }
}
generated quantities {
  matrix[N * (per_person == 1), K] membership;       // P(class | covariates, outcomes)
  vector[N * (per_person == 2)] log_lik;             // log p(outcomes | covariates)
  array[N * (per_person == 3)] int drawn_class;      // a class drawn from the membership
  matrix[N * (per_person == 3), J] replicate;        // new outcomes in that class, uncensored
  matrix[N * (per_person == 4), K] gate_probability; // P(class | covariates)
  array[K] matrix[N * (per_person == 4), J] typical; // the centre of each outcome in each class

  if (per_person > 0) {
    matrix[N, K] gate = Z * gamma;
    matrix[N, K] joint = gate + class_log_lik(beta, sigma, X, pick, y, exact, side, half_width,
                                              censored, rounded);
    array[K] matrix[N, J] centre;
    for (k in 1 : K) {
      for (j in 1 : J) {
        centre[k,  : , j] = X * (pick[j] * beta[ : , k]);
      }
    }

    if (per_person == 1) {
      membership = softmax_rows(joint);
    } else if (per_person == 2) {
      log_lik = log_sum_exp_rows(joint) - log_sum_exp_rows(gate) + log_jacobian;
    } else if (per_person == 3) {
      for (i in 1 : N) {
        int k = categorical_logit_rng(joint[i]');
        drawn_class[i] = k;
        for (j in 1 : J) {
          replicate[i, j] = normal_rng(centre[k, i, j], sigma[j, k]);
        }
      }
    } else {
      gate_probability = softmax_rows(gate);
      typical = centre;
    }
  }
}
