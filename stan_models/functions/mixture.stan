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
 * An index of the people whose flag is not zero: their number, then their rows (padded to N),
 * then for everyone their place among those rows (1 for people who have none).
 */
array[] int index_of(vector flag) {
  int N = rows(flag);
  array[1 + 2 * N] int index = rep_array(1, 1 + 2 * N);
  int n = 0;
  for (i in 1 : N) {
    if (flag[i] != 0) {
      n += 1;
      index[1 + n] = i;
      index[1 + N + i] = n;
    }
  }
  index[1] = n;
  return index;
}

/** The rows of the people in an index. */
array[] int rows_in(array[] int index) {
  return index[2 : (1 + index[1])];
}

/** Each person's place among the rows of an index. */
array[] int places_in(array[] int index) {
  return index[(2 + size(index) %/% 2) : ];
}

/** 1 where x is above zero and 0 where it is zero. */
vector is_positive(data vector x) {
  return x ./ fmax(x, 1e-300);
}
