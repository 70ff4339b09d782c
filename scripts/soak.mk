# SPDX-License-Identifier: GPL-2.0-only

.PHONY: soak coverage

soak: ## Connect 5,000 times, and walk for 20 minutes [CYCLES=n] [MINUTES=n] [SEED=n]
	@scripts/setup test
	@scripts/soak $(if $(CYCLES),--cycles $(CYCLES)) $(if $(MINUTES),--minutes $(MINUTES)) \
		$(if $(SEED),--seed $(SEED))

coverage: ## Measure the lines of dat/ and ib_dat_provider/ that the tests run [SUITE=...]
	@scripts/setup test
	@scripts/coverage $(SUITE)
