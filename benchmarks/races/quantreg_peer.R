# The least seconds that any of quantreg's methods takes for the median regression, and its sum of absolute residuals.
suppressMessages(library(quantreg))
arguments <- commandArgs(TRUE)
n <- as.integer(arguments[2])
data <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8), n, byrow = TRUE)
y <- data[, 1]
data[, 1] <- 1
best <- c(Inf, NA)
for (method in c(if (n <= 10000) "br", if (n <= 100000) "fn", if (n >= 5000) "pfn")) {
  for (round in 1:(if (n > 100000) 1 else 5)) {
    began <- Sys.time()
    fit <- suppressWarnings(rq.fit(data, y, method = method))
    seconds <- as.numeric(Sys.time() - began, units = "secs")
    if (seconds < best[1]) best <- c(seconds, sum(abs(y - data %*% fit$coefficients)))
  }
}
cat(format(best, digits = 17), "\n")
