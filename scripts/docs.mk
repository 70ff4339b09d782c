# SPDX-License-Identifier: GPL-2.0-only
.PHONY: docs

docs: ## Make Documentation/api.md again from the headers
	scripts/apidoc Documentation/api.md
