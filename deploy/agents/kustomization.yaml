# Where agents run. A hub outside the cluster needs only this: `kubectl apply -k deploy/agents`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: hubbub-agents
resources:
  - namespace.yaml
  - network-policy.yaml
  - role.yaml
