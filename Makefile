# `make demo` and `make test` need only Rust: they install libpcap's headers if those are missing.

BIN := target/release/wirelab

.PHONY: demo test build libpcap bench accuracy quic-accuracy incidents on-call stress duckdb spark fuzz install-check captures docs

demo: build
	$(BIN) analyze captures/slow-download.pcapng
	$(BIN) lab run segmentation --whole

test: libpcap
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --features second-stack --example second_stack -- -D warnings
	cargo test --locked

build: libpcap
	cargo build --locked --release

libpcap:
	@scripts/ensure-libpcap.sh

# Speed and memory of every command, and beside the peers that it installs.
bench: build
	scripts/ensure-packages.sh tcpdump tcptrace tshark nfdump libndpi-bin tcpreplay iproute2 time zstd python3-cryptography
	benches/speed.py $(BIN) target/load
	benches/live_ui.py $(BIN) target/load/web.pcap
	benches/live_ui.py $(BIN) target/load/churn.pcap
	benches/long_watch.py $(BIN)

# Estimates against the truth of 200 random connections, on Linux's TCP and smoltcp's.
accuracy: build
	cargo build --locked --example second_stack --features second-stack
	benches/accuracy.py $(BIN)

# The same for QUIC, over 50 random links, with ngtcp2 and Caddy.
quic-accuracy: build
	scripts/ensure-packages.sh ngtcp2-client ngtcp2-server caddy openssl
	benches/quic_accuracy.py $(BIN)

# Records tests/cases/incidents and tests/cases/healthy again, or only those in NAMES. It needs root.
incidents:
	scripts/incidents/install.sh
	/usr/bin/python3 scripts/incidents/stage.py $(NAMES)

# Records tests/on_call again, and prints what the UI showed meanwhile. It needs root.
on-call: build
	scripts/incidents/install.sh
	scripts/ensure-packages.sh tmux
	/usr/bin/python3 scripts/incidents/on_call.py --ui $(BIN)

# Traffic made to exhaust time or memory.
stress: build
	benches/stress.py $(BIN) target/load

# The recipes of docs/fleet.md against wirelab's own figures. Each installs its engine under target/fleet.
duckdb: build
	scripts/fleet/install.sh duckdb
	target/fleet/duckdb/bin/python scripts/fleet/check_duckdb.py $(BIN)

spark: build
	scripts/fleet/install.sh spark
	target/fleet/spark/bin/python scripts/fleet/check_spark.py $(BIN)

# Five minutes a target, unless SECONDS_EACH says otherwise.
fuzz: build
	fuzz/run.sh $(BIN) $(SECONDS_EACH)

install-check: libpcap
	scripts/check-install.sh

captures: build
	scripts/record-captures.sh

docs: build
	$(BIN) fields --markdown > docs/fields.md
