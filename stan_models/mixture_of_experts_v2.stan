// Mixture of experts, version 2.
//
// Person i belongs to one of K classes, with probabilities softmax(Z[i] * gamma): the gate.
// Given the class k, the outcomes are independent, and outcome j has its own regression on X,
// with scale sigma[j, k]. Bernoulli and Poisson outcomes have no scale, so theirs keeps its prior.
//
// Contract
//   Inputs   The data block, and whatever the study's [stan_data] adds. Lognormal outcomes arrive
//            logged. Covariates and normal and Student-t outcomes arrive standardised, so one set
//            of priors suits any units.
//   Outputs  The pipeline reads gate_step, gamma, beta, sigma and the generated quantities.
//            Keep their names and shapes. Parameters that you add are reported as they are.
//   Switch   per_person = 0 turns all per-person output off.
//
// To change a prior, edit the model block. To change the likelihood, edit class_log_lik, and
// make `replicate` at the end of the file draw from the same distribution. Then run
// `pyorch models check` on your file.
functions {
  #include functions/normal.stan
  #include functions/families.stan
  #include functions/mixture.stan

  /** log p(person's outcomes | class): a row a person, a column a class. */
  matrix class_log_lik(matrix beta, matrix sigma, data array[] int family, data vector shape,
                       data matrix link, data array[] vector y, data matrix exact,
                       data matrix scaled, data array[] matrix pick,
                       data array[] matrix at_value, data array[] matrix at_limit,
                       data array[] matrix at_low, data array[] matrix at_high,
                       data array[,] int censored, data array[,] int rounded) {
    matrix[rows(exact), cols(beta)] result;
    for (k in 1 : cols(beta)) {
      // -2 log likelihood. It starts with each normal density's factor 1 / (sigma * sqrt(2 pi)).
      vector[rows(exact)] deviance = scaled * (2 * log(sigma[ : , k]) + log(2 * pi()));
      for (j in 1 : cols(exact)) {
        vector[rows(pick[j])] b = residual_weights(pick[j], beta[ : , k], sigma[j : j, k]);

        // Exact values. z is (y - X * beta) / sigma, and 0 for other cells.
        if (family[j] == 1) {
          vector[rows(exact)] z = at_value[j] * b;
          deviance += square(z);
        } else if (family[j] == 2) {
          vector[rows(exact)] z = at_value[j] * b;
          deviance += (shape[j] + 1) * log1p(square(z) / shape[j])
                      - 2 * student_peak(shape[j]) * exact[ : , j];
        } else {
          vector[rows(pick[j])] effects = link[j, 2] * (pick[j] * beta[ : , k]);
          vector[rows(exact)] eta = link[j, 1] + at_value[j] * effects;
          vector[rows(exact)] terms;
          if (family[j] == 3) {
            terms = bernoulli_terms(y[j], eta);
          } else if (family[j] == 4) {
            terms = poisson_terms(y[j], eta);
          } else {
            real precision = shape[j] / square(sum(sigma[j : j, k]));
            terms = beta_terms(y[j], eta, precision);
          }
          deviance += (-2 * exact[ : , j]) .* terms;
        }

        // Censored values: the probability of lying beyond the limit.
        if (censored[j, 1] > 0) {
          vector[censored[j, 1]] z_limit = at_limit[j, : censored[j, 1]] * b;
          vector[censored[j, 1]] beyond;
          if (family[j] == 1) {
            beyond = log_below(z_limit);
          } else {
            beyond = student_log_below(z_limit, shape[j]);
          }
          deviance = add_at(deviance, censored[j], -2 * beyond);
        }

        // Coarsely rounded values: the probability of the interval that rounds to them.
        if (rounded[j, 1] > 0) {
          vector[rounded[j, 1]] z_low = at_low[j, : rounded[j, 1]] * b;
          vector[rounded[j, 1]] z_high = at_high[j, : rounded[j, 1]] * b;
          vector[rounded[j, 1]] within;
          if (family[j] == 1) {
            within = log_between(z_low, z_high);
          } else {
            within = student_log_between(z_low, z_high, shape[j]);
          }
          deviance = add_at(deviance, rounded[j], -2 * within);
        }
      }
      result[ : , k] = -0.5 * deviance;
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

  array[J] int<lower=1, upper=5> family;      // normal, Student-t, Bernoulli, Poisson or beta
  vector<lower=0>[J] shape;                   // Student-t: its df; beta: precision * sigma^2
  matrix[J, 2] link;                          // the logit or log mean is [1, X * beta] * link[j]'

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
  // pick[j] * beta sets outcome j's coefficients against the columns of [y, X].
  array[J] matrix[1 + P, B] pick = rep_array(rep_matrix(0, 1 + P, B), J);
  vector[B] beta_prior;
  for (b in 1 : B) {
    pick[outcome_of[b], 1 + column_of[b], b] = 1;
    beta_prior[b] = column_of[b] == 1 ? prior_intercept : prior_effect;
  }

  // Each kind of cell gets its rows of [y, X], so that one product gives all its residuals.
  array[J, 2 + 2 * N] int censored = index_of(side);
  array[J, 2 + 2 * N] int rounded = index_of(half_width);
  array[J] matrix[N, 1 + P] at_value;
  array[J] matrix[max(censored[ : , 1]), 1 + P] at_limit;
  array[J] matrix[max(rounded[ : , 1]), 1 + P] at_low, at_high;
  matrix[N, J] scaled; // 1 for the exact values of normal and Student-t outcomes
  for (j in 1 : J) {
    scaled[ : , j] = exact[ : , j] * (family[j] <= 2);
    at_value[j] = diag_pre_multiply(exact[ : , j], append_col(y[j], X));
    // The sign turns an upper limit into a lower one, as the distribution is symmetric.
    at_limit[j] = rows_at(diag_pre_multiply(side[j], append_col(y[j], X)), censored, j);
    at_low[j] = rows_at(append_col(y[j] - half_width[j], X), rounded, j);
    at_high[j] = rows_at(append_col(y[j] + half_width[j], X), rounded, j);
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
    matrix[N, K] given_class = class_log_lik(beta, sigma, family, shape, link, y, exact, scaled,
                                             pick, at_value, at_limit, at_low, at_high, censored,
                                             rounded);
    target += sum(mixture_log_lik(gate, given_class)) + log_jacobian_sum;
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
    matrix[N, K] given_class = class_log_lik(beta, sigma, family, shape, link, y, exact, scaled,
                                             pick, at_value, at_limit, at_low, at_high, censored,
                                             rounded);
    matrix[N, K] joint = gate + given_class;
    array[K] matrix[N, J] centre;
    if (per_person >= 3) {
      for (k in 1 : K) {
        for (j in 1 : J) {
          vector[N] linear = X * (pick[j, 2 : ] * beta[ : , k]);
          centre[k,  : , j] = centre_of(family[j], linear, link[j]);
        }
      }
    }

    if (per_person == 1) {
      membership = softmax_rows(joint);
    } else if (per_person == 2) {
      log_lik = mixture_log_lik(gate, given_class) + log_jacobian;
    } else if (per_person == 3) {
      for (i in 1 : N) {
        int k = categorical_logit_rng(joint[i]');
        drawn_class[i] = k;
        for (j in 1 : J) {
          replicate[i, j] = outcome_rng(family[j], centre[k, i, j], sigma[j, k], shape[j]);
        }
      }
    } else {
      gate_probability = softmax_rows(gate);
      typical = centre;
    }
  }
}
