# SPDX-License-Identifier: GPL-2.0-only

BENCH_OPTIONS = $(if $(ROWS),--rows '$(ROWS)') $(if $(RUNS),--runs '$(RUNS)') \
	$(if $(JSON),--json '$(JSON)') $(if $(PLOT),--plot '$(PLOT)') \
	$(if $(PROFILE),--profile) $(if $(ADDRESS),--address '$(ADDRESS)')

.PHONY: bench
bench: $(if $(ADDRESS),cli) ## Measure DAT against raw verbs [ROWS=pattern] [JSON=file] [ADDRESS=of a real adapter]
	@$(if $(ADDRESS),$(MAKE) modules DIRS="$(PRODUCT) scripts/bench",scripts/setup bench)
	@PYTHONPATH=scripts /usr/bin/python3 -m bench $(BENCH_OPTIONS)
