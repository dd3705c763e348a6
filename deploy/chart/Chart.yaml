apiVersion: v2
name: shunter
description: An event-driven router for AI agents, on your Kafka and PostgreSQL
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
