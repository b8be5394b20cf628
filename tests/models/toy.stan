// Posteriors with known answers. One program holds them all, to be compiled once.
data {
  int shape;
}
parameters {
  vector[2] x;
  real<lower=0> s;
}
model {
  // The ~ statements drop constants, which the engine must restore.
  s ~ lognormal(0, 0.5);
  if (shape == 1) {        // a correlated Gaussian, with evidence exp(3)
    x ~ multi_normal([1, -1]', [[1, 1.2], [1.2, 4]]);
    target += 3;
  } else if (shape == 2) { // two modes; the lower peak holds 0.8 of the mass
    target += log_mix(0.8, normal_lpdf(x | 4, 1), normal_lpdf(x | -4, 0.2));
  } else if (shape == 3) { // tails far heavier than the curvature at the mode suggests
    x ~ student_t(3, 0, 1);
  } else if (shape == 4) { // a funnel too steep for any step size
    x ~ normal(0, s ^ 8);
  } else if (shape == 5) { // a Gaussian that cannot be evaluated far from its mode
    if (x[1] > 50) {
      reject("too far out");
    }
    x ~ std_normal();
  } else if (shape == 6) { // many equal modes
    x ~ normal(0, 1000);
    target += 50 * sum(cos(2 * pi() * x));
  } else if (shape == 8) { // the logarithms of gamma variables, which are skewed
    target += sum(8 * x - exp(x));
  } else {
    reject("never defined");
  }
}
