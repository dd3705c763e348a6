FROM python:3.12-slim AS build
WORKDIR /source
COPY pyproject.toml requirements.lock README.md ./
COPY services services
# The lock also pins the development tools. As constraints, its pins install only what is needed.
RUN pip install --no-cache-dir -c requirements.lock hatchling \
 && pip wheel --no-deps --no-build-isolation --wheel-dir dist . \
 && python -m venv /opt/shunter \
 && /opt/shunter/bin/pip install --no-cache-dir -c requirements.lock "$(ls dist/*.whl)[postgres]"

FROM python:3.12-slim
# A new volume takes the owner of the folder that it covers, so both folders must exist here.
RUN useradd --uid 10001 --create-home shunter \
 && install -d -o shunter -g shunter /home/shunter/.cache /data
COPY --from=build /opt/shunter /opt/shunter
ENV PATH=/opt/shunter/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
CMD ["shunter", "--help"]
