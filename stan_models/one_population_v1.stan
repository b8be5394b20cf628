// One population, version 1: the rival that a mixture must beat.
//
// This is the regression for one outcome. The outcomes are taken in turn, each with the earlier
// ones among its covariates, so together the regressions are a joint model with correlation.
// A continuous outcome has a flexible median and spread, and its errors have skew and tails of
// their own: they are a standard normal z, bent by one of two transformations.
//
// Contract
//   Inputs   The data block. People come in the order exact, censored, rounded.
//   Outputs  The pipeline reads log_lik.
//   Switch   per_person = 0 turns it off.
functions {
  #include functions/normal.stan
  #include functions/families.stan

  /** The argument of asinh in `score`. r has median 0, and at 0 it changes as fast as z. */
  vector stretched(vector r, vector shape) {
    real skew = sum(shape[1 : 1]);
    real tails = exp(sum(shape[2 : 2]));
    return (tails * cosh(skew)) * r + sinh(skew);
  }

  /** z for Johnson's SU distribution, and asinh(z) for Jones and Pewsey's sinh-arcsinh. */
  vector score(vector v, vector shape) {
    return (asinh(v) - sum(shape[1 : 1])) * exp(-sum(shape[2 : 2]));
  }

  /** The z of standardised residuals r. */
  vector to_normal(int kind, vector r, vector shape) {
    vector[rows(r)] v = stretched(r, shape);
    vector[rows(r)] z = score(v, shape);
    if (kind == 1) {
      z = sinh(z);
    }
    return z;
  }

  vector person_log_lik(vector eta, vector log_spread, vector shape, int kind, data vector y,
                        int exact, int censored, data vector side, data vector half_width,
                        data real sigma_floor) {
    int N = rows(y);
    vector[N] result = zeros_vector(N);
    if (kind == 3) {
      result = bernoulli_terms(y, eta);
    } else if (kind == 4) {
      vector[N] log_phi = -2 * log_spread;
      vector[N] phi = exp(log_phi);
      vector[N] log_odds = eta - log_phi;
      result = lgamma(y + phi) - lgamma(phi) - lgamma(y + 1) + y .* log_odds
               - (y + phi) .* log1p_exp(log_odds);
    } else {
      vector[N] sigma = sigma_floor + exp(log_spread);
      vector[N] r = (y - eta) ./ sigma;
      int last = exact + censored;
      if (exact > 0) {
        vector[exact] own = r[ : exact];
        vector[exact] v = stretched(own, shape);
        vector[exact] z = score(v, shape);
        // The square of the residual's change for a unit change in z, but for a constant.
        vector[exact] slope = square(sigma[ : exact]) .* (1 + square(v));
        if (kind == 1) {
          z = sinh(z);
          slope = slope ./ (1 + square(z));
        }
        real peak = log(cosh(sum(shape[1 : 1]))) - 0.5 * log(2 * pi());
        result[ : exact] = peak - 0.5 * (square(z) + log(slope));
      }
      if (censored > 0) {
        vector[censored] own = r[(exact + 1) : last];
        vector[censored] z = side .* to_normal(kind, own, shape);
        result[(exact + 1) : last] = log_below(z);
      }
      if (last < N) {
        vector[N - last] half = half_width ./ sigma[(last + 1) : ];
        vector[N - last] low = r[(last + 1) : ] - half;
        vector[N - last] high = r[(last + 1) : ] + half;
        vector[N - last] z_low = to_normal(kind, low, shape);
        vector[N - last] z_high = to_normal(kind, high, shape);
        result[(last + 1) : ] = log_between(z_low, z_high);
      }
    }
    return result;
  }
}
data {
  int<lower=1> N;                            // people who have the outcome
  int<lower=1, upper=4> kind;                // sinh-arcsinh, Johnson, Bernoulli, negative binomial
  vector[N] y;                               // the value, the limit or the interval's middle
  int<lower=0, upper=N> exact;               // people whose y is the value itself
  int<lower=0, upper=N> censored;
  vector<lower=-1, upper=1>[censored] side;  // 1: the value is at most y; -1: at least y
  vector<lower=0>[N - exact - censored] half_width;
  real<lower=0> sigma_floor;
  vector[N] log_jacobian;                    // puts densities on the outcome's original scale

  int<lower=1> P;
  matrix[N, P] X;                            // predicts the median, or the logit or log mean
  real centre;                               // added to that prediction
  int<lower=1> S;
  matrix[N, S] W;                            // predicts the log spread; the intercept is first

  int<lower=0, upper=1> per_person;
}
transformed data {
  vector[S] first = one_hot_vector(S, 1);
}
parameters {
  vector[P] beta;
  vector[S] alpha;
  vector[2] shape; // the skew, and the log weight of the tails
}
model {
  beta ~ normal(0, 2);
  alpha ~ normal(-0.7 * first, 0.5 + 0.5 * first);
  shape ~ normal(0, [1.5, 0.7]');

  vector[N] eta = centre + X * beta;
  vector[N] log_spread = W * alpha;
  target += sum(person_log_lik(eta, log_spread, shape, kind, y, exact, censored, side, half_width,
                               sigma_floor));
}
generated quantities {
  vector[N * per_person] log_lik; // log p(this outcome | covariates, earlier outcomes)
  if (per_person) {
    vector[N] eta = centre + X * beta;
    vector[N] log_spread = W * alpha;
    log_lik = log_jacobian + person_log_lik(eta, log_spread, shape, kind, y, exact, censored, side,
                                            half_width, sigma_floor);
  }
}
