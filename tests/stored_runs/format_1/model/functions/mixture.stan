// Bookkeeping for mixtures. Nothing here is a modelling choice.

/** log(sum(exp(row))) for each row. */
vector log_sum_exp_rows(matrix x) {
  vector[rows(x)] total = x[ : , 1];
  for (k in 2 : cols(x)) {
    total += log1p_exp(x[ : , k] - total);
  }
  return total;
}

/** softmax(row) for each row. */
matrix softmax_rows(matrix x) {
  return exp(x - rep_matrix(log_sum_exp_rows(x), cols(x)));
}

/** Each person's log of the sum over classes of softmax(gate) * exp(given_class). */
vector mixture_log_lik(matrix gate, matrix given_class) {
  int N = rows(gate);
  // Taking odds against class 1 needs one logarithm a person, whatever the number of classes.
  vector[N] prior_odds = ones_vector(N);
  vector[N] posterior_odds = ones_vector(N);
  int safe = 1;
  for (k in 2 : cols(gate)) {
    vector[N] prior = gate[ : , k] - gate[ : , 1];
    vector[N] posterior = prior + given_class[ : , k] - given_class[ : , 1];
    // exp overflows past 709. The 4-norm is a quick bound on the largest element.
    if (dot_self(square(prior)) + dot_self(square(posterior)) < 700 ^ 4) {
      prior_odds += exp(prior);
      posterior_odds += exp(posterior);
    } else {
      safe = 0;
    }
  }
  vector[N] result;
  if (safe) {
    result = given_class[ : , 1] + log(posterior_odds ./ prior_odds);
  } else {
    matrix[N, cols(gate)] joint = gate + given_class;
    result = log_sum_exp_rows(joint) - log_sum_exp_rows(gate);
  }
  return result;
}

/** The matrix that turns K - 1 steps from class to class into K effects that sum to zero. */
matrix steps_to_effects(int K) {
  matrix[K - 1, K] result;
  for (s in 1 : (K - 1)) {
    for (k in 1 : K) {
      result[s, k] = (k > s) - (K - s) * inv(K);
    }
  }
  return result;
}

/**
 * The density of the steps behind effects that sum to zero, when the difference between any two
 * effects is normal(0, scale). Relabelling the classes leaves it unchanged.
 */
real class_contrast_lpdf(row_vector effects, real scale) {
  int K = cols(effects);
  return -dot_self(effects) / square(scale) - (K - 1) * log(scale * sqrt(pi())) - 0.5 * log(K);
}

/**
 * The weights b for which [y, X] * b is (y - X * beta) / sigma.
 * `sigma` is a slice of one element: a scalar index would switch off the fast memory layout.
 */
vector residual_weights(data matrix pick, vector beta, vector sigma) {
  return (one_hot_vector(rows(pick), 1) - pick * beta) / sum(sigma);
}

/**
 * For each outcome, an index of the people whose flag is not zero: their number, their rows
 * (padded to N), and then the N + 1 row starts of the sparse matrix that puts them in place.
 */
array[,] int index_of(array[] vector flag) {
  int N = rows(flag[1]);
  array[size(flag), 2 + 2 * N] int index = rep_array(1, size(flag), 2 + 2 * N);
  for (j in 1 : size(flag)) {
    int n = 0;
    for (i in 1 : N) {
      if (flag[j, i] != 0) {
        n += 1;
        index[j, 1 + n] = i;
      }
      index[j, 2 + N + i] = n + 1;
    }
    index[j, 1] = n;
  }
  return index;
}

/** The rows of x in outcome j's index, padded to the length of the longest index. */
matrix rows_at(matrix x, array[,] int index, int j) {
  return x[index[j, 2 : (1 + max(index[ : , 1]))]];
}

/** `total` with `terms` added for the people in an index. */
vector add_at(vector total, array[] int index, vector terms) {
  int N = rows(total);
  int n = index[1];
  vector[n] own = terms;
  vector[N] result = total;
  // Indexed assignment is the faster for a few people, and a sparse product for many.
  if (20 * n < N) {
    result[index[2 : (1 + n)]] += own;
  } else {
    result += csr_matrix_times_vector(N, n, ones_vector(n), linspaced_int_array(n, 1, n),
                                      index[(2 + N) : ], own);
  }
  return result;
}
