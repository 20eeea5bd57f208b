# A one-node Kubernetes. cluster.ts runs this in the cluster's folder, in network, mount, PID and cgroup namespaces of its own.
set -eux
[ $$ = 1 ]

mount --make-rshared /
for folder in /run /var/lib /var/log /usr/libexec /sys/fs/cgroup; do mount -t tmpfs none $folder; done
for name in cpu cpuacct cpuset memory devices freezer blkio pids systemd unified; do
  mkdir /sys/fs/cgroup/$name
  case $name in
    systemd) mount -t cgroup -o none,name=systemd none /sys/fs/cgroup/$name ;;
    unified) mount -t cgroup2 none /sys/fs/cgroup/$name ;;
    *) mount -t cgroup -o $name none /sys/fs/cgroup/$name ;;
  esac
done
# The kubelet sets these, and they belong to the whole machine. It gets plain files instead.
for name in vm/overcommit_memory vm/panic_on_oom kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys kernel/keys/root_maxbytes; do
  cat /proc/sys/$name >/run/${name##*/}
  mount --bind /run/${name##*/} /proc/sys/$name
done

ip link add cni0 type bridge
ip link set cni0 address 02:00:00:00:00:01 up
ip address add 10.244.0.1/24 dev cni0
# In place of kube-proxy: the Services of the API server and of the cluster's DNS.
iptables -t nat -A PREROUTING -d 10.96.0.1 -p tcp --dport 443 -j DNAT --to 10.244.0.1:6443
iptables -t nat -A PREROUTING -d 10.96.0.10 -p udp --dport 53 -j DNAT --to 10.244.0.1:53

mkdir cni
cat >cni/10.conflist <<END
{ "cniVersion": "0.4.0", "name": "pods", "plugins": [{ "type": "bridge", "bridge": "cni0", "isGateway": true,
  "ipam": { "type": "host-local", "subnet": "10.244.0.0/24", "routes": [{ "dst": "0.0.0.0/0" }] } }] }
END
cat >containerd.toml <<END
version = 2
root = "$PWD/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
grpc.address = "$PWD/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/library/pause:1"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
disable_apparmor = true
cni.bin_dir = "$NODE_FILES/usr/lib/cni"
cni.conf_dir = "$PWD/cni"
END
containerd --config containerd.toml 2>containerd.log &

etcd --unsafe-no-fsync --data-dir /var/lib/etcd 2>etcd.log &
openssl genrsa -out accounts.key 2048
echo "$ADMIN_TOKEN,admin,admin,system:masters" >tokens.csv
kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certs --advertise-address 10.244.0.1 \
  --token-auth-file tokens.csv --authorization-mode RBAC --service-cluster-ip-range 10.96.0.0/24 \
  --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
  --service-account-issuer https://kubernetes.default.svc --kubelet-preferred-address-types InternalIP 2>apiserver.log &

mkdir -p pause/bin
cp "$NODE_FILES/bin/busybox" pause/bin/sleep
tar -cf layer.tar -C pause bin
cat >config.json <<END
{ "architecture": "$(dpkg --print-architecture)", "os": "linux", "config": { "Entrypoint": ["/bin/sleep", "inf"] },
  "rootfs": { "type": "layers", "diff_ids": ["sha256:$(sha256sum <layer.tar | cut -c1-64)"] } }
END
echo '[{ "Config": "config.json", "RepoTags": ["pause:1"], "Layers": ["layer.tar"] }]' >manifest.json
tar -c manifest.json config.json layer.tar | ctr -a containerd.sock --connect-timeout 2m -n k8s.io images import -

until [ -f certs/apiserver.crt ] && kubectl get --raw /readyz; do sleep 1; done
alone="--kubeconfig $KUBECONFIG --leader-elect=false --secure-port 0"
kube-scheduler $alone 2>scheduler.log &
kube-controller-manager $alone --service-account-private-key-file accounts.key --root-ca-file certs/apiserver.crt 2>controllers.log &
cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$PWD/containerd.sock
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
resolvConf: ""
clusterDNS: [10.96.0.10]
makeIPTablesUtilChains: false
imageGCHighThresholdPercent: 100
evictionHard: { nodefs.available: 0%, imagefs.available: 0% }
authentication: { anonymous: { enabled: true }, webhook: { enabled: false } }
authorization: { mode: AlwaysAllow }
END
kubelet --config kubelet.yaml --kubeconfig "$KUBECONFIG" --node-ip 10.244.0.1 --hostname-override node 2>kubelet.log &

# The volumes claim to suit any node, so that only the hub's own rule keeps a group's pods together.
{
  echo '{ "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "provisioner": "kubernetes.io/no-provisioner",
    "metadata": { "name": "local", "annotations": { "storageclass.kubernetes.io/is-default-class": "true" } },
    "volumeBindingMode": "WaitForFirstConsumer" }'
  for number in $(seq 20); do
    mkdir -p volumes/$number
    echo '{ "apiVersion": "v1", "kind": "PersistentVolume", "metadata": { "name": "volume-'$number'" }, "spec": {
      "storageClassName": "local", "capacity": { "storage": "100Gi" }, "accessModes": ["ReadWriteOnce"],
      "local": { "path": "'$PWD/volumes/$number'" }, "nodeAffinity": { "required": { "nodeSelectorTerms":
      [{ "matchExpressions": [{ "key": "kubernetes.io/os", "operator": "Exists" }] }] } } } }'
  done
} | kubectl create -f -
until kubectl wait --for condition=Ready node/node; do sleep 1; done
touch ready
wait
