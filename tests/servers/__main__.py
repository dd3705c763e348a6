"""Do the slow builds and downloads now, so that no test has to run beside them."""

from shunter.classifier.encoder import load_encoder
from shunter.contracts.policy import Policy
from tests.servers import LocalJaeger, LocalKafka
from tests.servers.llama import LocalLlama

if __name__ == "__main__":
    for server in (LocalJaeger(), LocalKafka(light=True), LocalLlama()):
        with server:
            pass
    load_encoder(Policy().encoder)
