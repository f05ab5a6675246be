apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - service.yaml
  - stateful-set.yaml
  # With the Prometheus Operator:
  # - service-monitor.yaml

# No image is published: build deploy/Dockerfile, push it, and name it here.
images:
  - name: cfstream
    newName: registry.example.com/cfstream
    newTag: latest

# A changed config gets a new name, which restarts the pod. Add a baseline under `files`.
configMapGenerator:
  - name: cfstream
    files:
      - cfstream.toml
