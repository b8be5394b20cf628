// The demo's model as it is usually written: two classes, and a loop over people.
// It takes the same data as mixture_of_experts_v2.stan, and has the same posterior.
data {
  int N;
  int J;
  int Q;
  int P;
  matrix[N, Q] Z;
  int anchor;
  matrix[N, P] X;
  array[J] vector[N] y;
  matrix[N, J] exact;
  array[J] vector[N] side;
  vector[J] sigma_floor;
  real prior_gate_intercept;
  real prior_gate_effect;
  real prior_intercept;
  real prior_effect;
  real prior_scale_median;
  real prior_scale_spread;
}
transformed data {
  vector[Q] step_floor = rep_vector(negative_infinity(), Q);
  step_floor[anchor] = 0;
}
parameters {
  vector<lower=step_floor>[Q] gate_step;
  array[2, J] vector[P] beta;
  array[2] vector<lower=rep_array(sigma_floor, 2)>[J] sigma;
}
model {
  gate_step[1] ~ normal(0, prior_gate_intercept);
  gate_step[2 : ] ~ normal(0, prior_gate_effect);
  array[2, J] vector[N] mu;
  for (k in 1 : 2) {
    sigma[k] - sigma_floor ~ lognormal(log(prior_scale_median), prior_scale_spread);
    for (j in 1 : J) {
      beta[k, j, 1] ~ normal(0, prior_intercept);
      beta[k, j, 2 : ] ~ normal(0, prior_effect);
      mu[k, j] = X * beta[k, j];
    }
  }
  vector[N] second = inv_logit(Z * gate_step);
  for (i in 1 : N) {
    array[2] real lp = {0, 0};
    for (k in 1 : 2) {
      for (j in 1 : J) {
        if (exact[i, j] == 1) {
          lp[k] += normal_lpdf(y[j, i] | mu[k, j, i], sigma[k, j]);
        } else if (side[j, i] != 0) {
          lp[k] += normal_lcdf(side[j, i] * y[j, i] | side[j, i] * mu[k, j, i], sigma[k, j]);
        }
      }
    }
    target += log_mix(second[i], lp[2], lp[1]);
  }
}
