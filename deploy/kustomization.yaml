# A hub and its agents: `kubectl apply -k deploy`. docs/kubernetes.md says what to do first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - agents
  - hub
secretGenerator:
  # The hub's settings, from a .env in this folder. The Secret is named by its content, so a change restarts the hub.
  - name: settings
    namespace: hubbub
    files: [.env]
images:
  # The hub's image, which you build from the Dockerfile. Set newName to where you pushed it.
  - name: hubbub
    newName: hubbub
    newTag: 0.1.0
