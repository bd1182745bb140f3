# Times glmnet on the problem in a folder that lasso_peers.py wrote, and leaves its answer there.
suppressMessages({library(glmnet); library(Matrix)})
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])
family <- arguments[2]
cross_validate <- arguments[3] == "True"
read <- function(name) readBin(name, "double", file.size(name) / 8)
y <- read("y")
alphas <- read("alphas")
is_sparse <- file.exists("indptr")
X <- if (is_sparse) {
  sparseMatrix(i = read("indices"), p = read("indptr"), x = read("X"), index1 = FALSE,
               dims = c(length(y), length(read("indptr")) - 1))
} else matrix(read("X"), nrow = length(y))

glmnet.control(fdev = 0, devmax = 1)
options <- list(X, y, family = family, lambda = alphas, thresh = 1e-10, maxit = 1e7, standardize = FALSE,
                intercept = !is_sparse)
run <- function() {
  if (!cross_validate) return(do.call(glmnet, options))
  do.call(cv.glmnet, c(options, list(foldid = rep_len(1:10, length(y)))))$glmnet.fit
}
times <- c()
while (length(times) < 3 && sum(times) < 1.5) times <- c(times, system.time(fit <- run())[["elapsed"]])
writeBin(c(min(times), as.vector(as.matrix(coef(fit)))), "answer")
