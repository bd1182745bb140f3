# Seconds for a profile interval of the 100-year level, from a fit that is already made; then its two ends.
library(evd)
arguments <- commandArgs(TRUE)
x <- scan(arguments[1], quiet = TRUE)
threshold <- as.numeric(arguments[2])
fit <- if (is.na(threshold)) fgev(x, prob = 0.01) else fpot(x, threshold, npp = 365, mper = 100)
which <- names(fit$estimate)[1]
best <- Inf
for (round in 1:5) {
  began <- Sys.time()
  invisible(capture.output(ends <- confint(profile(fit, which = which, conf = 0.96))))
  best <- min(best, as.numeric(Sys.time() - began))
}
cat(best, ends, "\n")
