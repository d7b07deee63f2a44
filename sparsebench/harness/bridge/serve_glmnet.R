# Fits glmnet for the jobs on standard input, until that closes. server.py describes the exchange.

say <- function(name, text = "") cat("sparsebench: ", name, " ", gsub("\\s+", " ", text), "\n", sep = "")

say_numbers <- function(name, values) say(name, paste(sprintf("%.17g", values), collapse = " "))

# Byte by byte, because readLines would read ahead into the numbers. NULL at the end of the input.
read_words <- function(input) {
  line <- raw()
  repeat {
    byte <- readBin(input, "raw")
    if (length(byte) == 0) return(NULL)
    if (byte == charToRaw("\n")) return(strsplit(rawToChar(line), " ")[[1]])
    line <- c(line, byte)
  }
}

read_job <- function(input) {
  job <- list()
  repeat {
    words <- read_words(input)
    if (is.null(words)) return(NULL)
    if (words[1] == "run") return(c(job, task = words[2]))
    job[[words[1]]] <- readBin(input, words[2], as.numeric(words[3]), endian = "little")
  }
}

design <- function(job) {
  x <- if (is.null(job$indptr)) {
    matrix(job$x, job$shape[1], job$shape[2])
  } else {
    Matrix::sparseMatrix(i = job$indices, p = job$indptr, x = job$x, dims = job$shape, index1 = FALSE)
  }
  if (ncol(x) == 1) cbind(x, 0) else x  # glmnet refuses a single column
}

family_of <- function(job) c("gaussian", "binomial", "poisson")[job$family + 1]

# Each task gives the last alpha, and coefficients with a column a model and the intercepts in the first row.
cross_validate <- function(x, job, relax) {
  set.seed(job$seed)
  y <- job$y
  fit <- glmnet::cv.glmnet(x, y, family = family_of(job), nfolds = job$folds, relax = relax)
  list(alpha = (if (relax) fit$relaxed else fit)$lambda.min, coefficients = coef(fit, s = "lambda.min"))
}

# The arguments for the job's own alphas, on the columns as they are. By default the penalty is the Lasso's.
objective <- function(job) {
  Filter(Negate(is.null), list(
    family = family_of(job), lambda = job$alphas, standardize = FALSE, intercept = as.logical(job$intercept),
    thresh = job$threshold, maxit = 1e6,
    alpha = job$mixing, penalty.factor = job$factors, lower.limits = job$lower
  ))
}

follow_path <- function(x, job) {
  fit <- do.call(glmnet::glmnet, c(list(quote(x), quote(job$y)), objective(job)))
  list(alpha = min(job$alphas), coefficients = coef(fit))
}

tune_on_folds <- function(x, job) {
  fit <- do.call(glmnet::cv.glmnet, c(list(quote(x), quote(job$y), foldid = job$membership + 1), objective(job)))
  list(alpha = fit$lambda.min, coefficients = coef(fit, s = "lambda.min"))
}

tasks <- list(
  cv = function(x, job) cross_validate(x, job, relax = FALSE),
  relaxed = function(x, job) cross_validate(x, job, relax = TRUE),
  path = follow_path,
  tune = tune_on_folds
)

# R loads functions and looks up methods on first use, which is no part of a fit.
warm_up <- function() {
  x <- matrix(rnorm(120), 40)
  job <- list(y = x[, 1] + rnorm(40), folds = 3, seed = 0, alphas = c(0.2, 0.1), intercept = 1, threshold = 1e-7)
  job$membership <- seq_len(40) %% 3
  forms <- list(x, Matrix::Matrix(x, sparse = TRUE))
  for (task in tasks) for (form in forms) suppressWarnings(task(form, c(job, family = 0)))
  job$y <- seq_len(40) %% 2
  for (family in 1:2) for (form in forms) suppressWarnings(tasks$tune(form, c(job, family = family)))
}

say_version <- function() {
  if (length(find.package("glmnet", quiet = TRUE)) == 0) return()
  suppressPackageStartupMessages(library(glmnet))
  warm_up()
  say("version", packageDescription("glmnet")$Version)
}

note_warning <- function(warning) {
  text <- conditionMessage(warning)
  if (grepl("converge", text, ignore.case = TRUE)) say("unconverged", text)
  invokeRestart("muffleWarning")
}

say_fit <- function(job) {
  x <- design(job)
  job$x <- NULL
  gc(full = FALSE)  # the transfer's garbage is not the fit's
  start <- Sys.time()
  result <- withCallingHandlers(tasks[[job$task]](x, job), warning = note_warning)
  say_numbers("seconds", as.numeric(Sys.time() - start, units = "secs"))
  coefficients <- as.matrix(result$coefficients)
  slopes <- coefficients[1 + seq_len(job$shape[2]), , drop = FALSE]
  nonzero <- which(slopes != 0 | is.na(slopes), arr.ind = TRUE)
  say_numbers("alpha", result$alpha)
  say_numbers("intercepts", coefficients[1, ])
  say_numbers("features", nonzero[, 1] - 1)
  say_numbers("models", nonzero[, 2] - 1)
  say_numbers("values", slopes[nonzero])
}

input <- file("stdin", "rb")
while (!is.null(job <- read_job(input))) {
  tryCatch(
    if (job$task == "version") say_version() else say_fit(job),
    error = function(error) say("error", conditionMessage(error))
  )
  say("end")
  flush(stdout())
}
