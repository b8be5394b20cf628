// The factor model as it is usually written, with each person's z as parameters.
data {
  int N;
  int D;
  int K;
  int P;
  matrix[N, D] x;
  matrix[N, P] f;
}
parameters {
  matrix[N, K] z;
  matrix[K, D] loadings;
  matrix[P, D] coefficients;
  real<lower=0> sigma;
}
model {
  to_vector(z) ~ std_normal();
  to_vector(loadings) ~ std_normal();
  to_vector(coefficients) ~ std_normal();
  sigma ~ lognormal(0, 1);
  to_vector(x) ~ normal(to_vector(z * loadings + f * coefficients), sigma);
}
