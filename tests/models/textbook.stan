// Two textbook models, each written in two ways. One program holds them, to be compiled once.
data {
  int<lower=1, upper=4> form;
  int<lower=1> J;
  vector[J] y;
  vector<lower=0>[J] sigma;
}
parameters {
  real mu;
  real<lower=0> tau;
  vector[J * (form <= 2)] raw;
}
transformed parameters {
  vector[J * (form <= 2)] theta = form == 1 ? mu + tau * raw : raw;
}
model {
  if (form <= 2) {        // eight schools: non-centred, then centred
    mu ~ normal(0, 5);
    tau ~ cauchy(0, 5) T[0, ];
    raw ~ normal(form == 1 ? 0 : mu, form == 1 ? 1 : tau);
    y ~ normal(theta, sigma);
  } else if (form == 3) { // a normal sample with conjugate priors on its mean and variance
    tau ~ inv_gamma(2, 100);
    mu ~ normal(0, sqrt(tau));
    y ~ normal(mu, sqrt(tau));
  } else {
    target += inv_gamma_lpdf(tau | 2, 100) + normal_lpdf(mu | 0, sqrt(tau));
    target += normal_lpdf(y | mu, sqrt(tau));
  }
}
generated quantities {
  real next = normal_rng(mu, tau);
  tuple(real, int) pair = (mu, 1);
}
