"""This script does the slow builds and downloads, so that no test has to run beside them."""

from shunter.classifier.encoder import load_encoder
from shunter.contracts.policy import Policy
from tests.infrastructure import LocalJaeger, LocalKafka, commits, kubernetes
from tests.infrastructure.buildah import Buildah
from tests.infrastructure.chromium import axe_source
from tests.infrastructure.llama import LocalLlama
from tests.infrastructure.openid import provider_modules
from tests.infrastructure.s3 import LocalS3

if __name__ == "__main__":
    for server in (LocalJaeger(), LocalKafka(light=True), LocalLlama(), LocalS3(), Buildah()):
        with server:
            pass
    axe_source()
    commits.source(commits.RELEASE)
    kubernetes.programs()
    provider_modules()
    load_encoder(Policy().encoder)
