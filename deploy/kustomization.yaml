# A hub and its agents: `kubectl apply -k deploy`. docs/kubernetes.md says what to do first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - agents
  - hub
images:
  # The hub's image, which you build from the Dockerfile. Set newName to where you pushed it.
  - name: hubbub
    newName: hubbub
    newTag: 0.1.0
