// Beta regression, version 1: the outcome model, for a bounded, a binary or a continuous outcome.
//
//   y ~ beta(mu * phi, (1 - mu) * phi),   logit(mu) = intercept + x * beta
//
// A score at 0 or at its maximum is censored: it is known only to lie beyond a limit close by.
//
// Contract
//   Inputs   The data block. x is standardised, and so is a continuous y.
//   Starts   The pipeline proposes intercept, beta and log_scale.
//   Outputs  It reads beta, log_lik, residual_sd, observed and average.
//   Switch   per_person = 0 turns all but beta off. Weights of 0 turn the likelihood off.
functions {
  /** log P(Y < y) for a beta variable, by a series that converges quickly when y is small. */
  vector beta_log_below(data vector y, vector a, vector b) {
    vector[rows(y)] term = ones_vector(rows(y));
    vector[rows(y)] total = term;
    int n = 0;
    while (n < 2000 && max(term ./ total) > 1e-13) {
      term .*= y .* (a + b + n) ./ (a + n + 1);
      total += term;
      n += 1;
    }
    return a .* log(y) + b .* log1m(y) - log(a) - lbeta(a, b) + log(total);
  }

  /** The mean of the outcome, given the linear predictor. */
  vector response(int family, vector eta) {
    return family == 3 ? eta : inv_logit(eta);
  }

  vector person_log_lik(int family, data vector y, vector eta, vector log_scale,
                        array[] int at_floor, array[] int at_ceiling) {
    if (family == 2) {
      return -log1p_exp((1 - 2 * y) .* eta);
    }
    real scale = exp(sum(log_scale));
    if (family == 3) {
      return -0.5 * square((y - eta) * inv(scale)) - log(sqrt(2 * pi()) * scale);
    }
    vector[rows(y)] a = scale * response(family, eta);
    vector[rows(y)] b = scale - a;
    vector[rows(y)] result = (a - 1) .* log(y) + (b - 1) .* log1m(y) - lgamma(a) - lgamma(b)
                             + lgamma(scale);
    if (size(at_floor) > 0) {
      result[at_floor] = beta_log_below(y[at_floor], a[at_floor], b[at_floor]);
    }
    if (size(at_ceiling) > 0) {
      result[at_ceiling] = beta_log_below(1 - y[at_ceiling], b[at_ceiling], a[at_ceiling]);
    }
    return result;
  }
}
data {
  int<lower=1> N;                          // people
  int<lower=0> P;                          // columns of x
  int<lower=0, upper=P> D;                 // the first D of them are the causes
  int<lower=1, upper=3> family;            // 1 beta, 2 Bernoulli, 3 normal
  vector[N] y;                             // a share of the maximum, or its limit if censored
  matrix[N, P] x;
  vector<lower=0>[N] weight;               // 1, except in inverse probability weighting
  int<lower=0> N_floor;
  int<lower=0> N_ceiling;
  array[N_floor] int<lower=1, upper=N> at_floor;       // the people who are at or below their y
  array[N_ceiling] int<lower=1, upper=N> at_ceiling;   // and at or above it

  real<lower=0> prior_intercept;           // SDs
  real<lower=0> prior_effect;
  real<lower=0> prior_scale_median;        // of phi, or of a normal outcome's SD
  real<lower=0> prior_scale_spread;        // SD of its logarithm

  int<lower=0, upper=1> per_person;
  int<lower=0> S;                          // settings of the causes to average over people
  matrix[S, D] setting;                    // the values given to everyone
  array[S, D] int<lower=0, upper=1> is_set;
  matrix[S > 0 ? N : 0, D] causes;         // people's own values
}
parameters {
  real intercept;
  vector[P] beta;
  vector[family != 2] log_scale;
  // Never fitted. To average over settings, the pipeline gives the part of beta that is not causal.
  vector[S > 0 ? D : 0] bias;
}
model {
  vector[N] eta = intercept + x * beta;
  target += normal_lpdf(intercept | 0, prior_intercept);
  target += normal_lpdf(beta | 0, prior_effect);
  target += normal_lpdf(log_scale | log(prior_scale_median), prior_scale_spread);
  target += dot_product(weight, person_log_lik(family, y, eta, log_scale, at_floor, at_ceiling));
}
generated quantities {
  vector[per_person * N] log_lik;
  vector[per_person] residual_sd;          // on the scale of eta
  vector[S > 0] observed;                  // the mean outcome with the causes as they are
  vector[S] average;                       // and under each setting
  if (per_person || S > 0) {
    vector[N] eta = intercept + x * beta;
    vector[N] mu = response(family, eta);
    if (per_person) {
      log_lik = person_log_lik(family, y, eta, log_scale, at_floor, at_ceiling);
      vector[N] slope = mu .* (1 - mu);
      residual_sd[1] = family == 3 ? exp(log_scale[1])
                       : family == 2 ? pi() / sqrt(3)
                         : sqrt(sum(slope) / dot_self(slope) / (1 + exp(log_scale[1])));
    }
    for (s in 1 : S) {
      vector[N] moved = eta;
      for (d in 1 : D) {
        if (is_set[s, d]) {
          moved += (setting[s, d] - causes[ : , d]) * (beta[d] - bias[d]);
        }
      }
      average[s] = mean(response(family, moved));
    }
    observed = rep_vector(mean(mu), S > 0);
  }
}
