"""One Kafka node, with plain, TLS and SASL listeners."""

import os
import shutil
from pathlib import Path

from .install import HERE, fetch_jars, once, tool
from .server import HOST, LIGHT_JVM, Server

USER: str = "stream-job"
PASSWORD: str = "made-up-kafka-password"
MECHANISMS: list[str] = ["SCRAM-SHA-256", "SCRAM-SHA-512"]
PROTOCOLS: dict[str, str] = {"PLAIN": "PLAINTEXT", "TLS": "SSL", "SASL": "SASL_SSL", "CONTROLLER": "PLAINTEXT"}
POM: Path = HERE / "kafka.pom.xml"


class Kafka(Server):
    def configure(self) -> dict[str, str]:
        addresses = {name: f"{HOST}:{self.reserve_port()}" for name in PROTOCOLS}
        self.make_certificates()
        settings = self.write_settings(addresses)
        home = once(
            "kafka", f"{POM.read_text()}{USER}{PASSWORD}{MECHANISMS}", lambda home: self.install(home, settings)
        )
        shutil.copytree(home / "data", self.folder / "data")
        classpath = f"{home}/jars/*"
        # The light settings start sooner, but a broker under a benchmark's load needs the optimising compiler.
        jvm = ["-XX:+UseSerialGC"] if os.environ.get("SERVICES_FULL_JIT") else LIGHT_JVM
        self.command = ["java", *jvm, "-Xms128m", "-Xmx512m", "-cp", classpath, "kafka.Kafka", str(settings)]
        return {
            "TEST_KAFKA": addresses["PLAIN"],
            "TEST_KAFKA_TLS": addresses["TLS"],
            "TEST_KAFKA_SASL": addresses["SASL"],
            "TEST_KAFKA_CA": str(self.folder / "ca.pem"),
            "TEST_KAFKA_USER": USER,
            "TEST_KAFKA_PASSWORD": PASSWORD,
            "TEST_KAFKA_CLASSPATH": classpath,
        }

    def is_ready(self) -> bool:
        return "Kafka Server started" in self.logged()

    def install(self, home: Path, settings: Path) -> None:
        """Also keeps a formatted data folder, which holds no port and saves each later start a JVM."""
        fetch_jars(POM, home / "jars")
        users = [f"--add-scram={mechanism}=[name={USER},password={PASSWORD}]" for mechanism in MECHANISMS]
        storage_tool = ["java", *LIGHT_JVM, "-cp", f"{home}/jars/*", "kafka.tools.StorageTool"]
        tool(*storage_tool, "format", "--config", settings, "--cluster-id", "c3RyZWFtLWpvYi10ZXN0cw", *users)
        shutil.move(self.folder / "data", home / "data")

    def make_certificates(self) -> None:
        ca, ca_key, certificate, key = (self.folder / name for name in ("ca.pem", "ca.key", "node.pem", "node.key"))
        request = "openssl req -x509 -nodes -days 30 -newkey ec -pkeyopt ec_paramgen_curve:P-256".split()
        tool(*request, "-subj", "/CN=stream-job test CA", "-keyout", ca_key, "-out", ca)
        extensions = ["-addext", f"subjectAltName=IP:{HOST},DNS:localhost", "-addext", "basicConstraints=CA:FALSE"]
        signed: list[str | Path] = ["-CA", ca, "-CAkey", ca_key, "-keyout", key, "-out", certificate]
        tool(*request, "-subj", "/CN=localhost", *extensions, *signed)
        (self.folder / "keystore.pem").write_text(key.read_text() + certificate.read_text())

    def write_settings(self, addresses: dict[str, str]) -> Path:
        listeners = ",".join(f"{name}://{address}" for name, address in addresses.items())
        settings: dict[str, object] = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "log.dirs": self.folder / "data",
            "listeners": listeners,
            "advertised.listeners": listeners,
            "listener.security.protocol.map": ",".join(f"{name}:{kind}" for name, kind in PROTOCOLS.items()),
            "inter.broker.listener.name": "PLAIN",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"1@{addresses['CONTROLLER']}",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.folder / "keystore.pem",
            "sasl.enabled.mechanisms": ",".join(MECHANISMS),
            # The SASL user may do anything with a topic, group or transactional id until a test gives that an ACL.
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "allow.everyone.if.no.acl.found": "true",
            "super.users": "User:ANONYMOUS",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
            "group.initial.rebalance.delay.ms": 0,
            "num.network.threads": 2,
            "num.io.threads": 4,
            "log.cleaner.dedupe.buffer.size": 4 << 20,
            # Records with old timestamps must outlive a test.
            "log.retention.ms": -1,
        }
        for mechanism in MECHANISMS:
            login = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            settings[f"listener.name.sasl.{mechanism.lower()}.sasl.jaas.config"] = login
        file = self.folder / "server.properties"
        file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        return file
