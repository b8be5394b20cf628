# Print the CPU seconds of bnlearn's hill climbing on resamples. Usage: TABLE RESAMPLES
suppressMessages(library(bnlearn))
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[1])
table[] <- lapply(table, function(x) if (is.numeric(x)) as.numeric(x) else factor(x))
used <- system.time(boot.strength(table, R = as.integer(arguments[2]), algorithm = "hc"))
cat(used[["user.self"]] + used[["sys.self"]], "\n")
