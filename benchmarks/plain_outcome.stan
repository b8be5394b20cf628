// Logistic regression, with Stan's fused density unless there are weights.
data {
  int N;
  int P;
  matrix[N, P] x;
  array[N] int y;
  int weighted;
  vector[N] weight;
}
transformed data {
  vector[N] side = 1 - 2 * to_vector(y);
}
parameters {
  real intercept;
  vector[P] beta;
}
model {
  intercept ~ normal(0, 2.5);
  beta ~ normal(0, 2.5);
  if (weighted) {
    target += -dot_product(weight, log1p_exp(side .* (intercept + x * beta)));
  } else {
    y ~ bernoulli_logit_glm(x, intercept, beta);
  }
}
