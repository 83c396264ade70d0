# shellcheck shell=bash disable=SC2154 # lib.sh sets $work
# A Kubernetes control plane and one node, for use after `isolate`. There is no cluster DNS and no kube-proxy.

need_kubernetes() {
    need_debian openssl jq
    need_conda kubernetes-server=1.34 kubernetes-client=1.34 kubernetes-helm=4.2 etcd=3.4
}

# Starts etcd and the API server, and points kubectl and Helm at a namespace that takes only hardened pods.
start_api_server() {
    local data=$work/data token
    token=$(openssl rand -hex 16)
    echo "$token,admin,admin,system:masters" >"$data/tokens.csv"
    openssl ecparam -name prime256v1 -genkey -noout -out "$data/accounts.key"
    serve etcd etcd --data-dir /run/etcd
    # It refuses to advertise loopback, and nothing uses the address.
    serve api-server kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir "$data/certificates" \
        --bind-address 127.0.0.1 --advertise-address 10.88.0.1 --endpoint-reconciler-type none \
        --service-cluster-ip-range 10.96.0.0/24 --token-auth-file "$data/tokens.csv" --authorization-mode RBAC \
        --service-account-issuer local --service-account-key-file "$data/accounts.key" \
        --service-account-signing-key-file "$data/accounts.key" --kubelet-preferred-address-types InternalIP

    export KUBECONFIG=$data/kubeconfig KUBECACHEDIR=$data/kubectl
    cat >"$KUBECONFIG" <<END
apiVersion: v1
kind: Config
current-context: local
clusters: [{ name: local, cluster: { server: "https://127.0.0.1:6443", certificate-authority: certificates/apiserver.crt } }]
users: [{ name: admin, user: { token: "$token" } }]
contexts: [{ name: local, context: { cluster: local, user: admin, namespace: feedlog } }]
END
    chmod 600 "$KUBECONFIG"
    await "the API server is ready" kubectl get --raw /readyz
    kubectl create namespace feedlog >/dev/null
    kubectl create serviceaccount default >/dev/null
    kubectl label namespace feedlog pod-security.kubernetes.io/{enforce,warn}=restricted >/dev/null
}

# start_node ADDRESS IMAGE...: a node on a bridge with that address. It has these images from Docker, and two volumes.
start_node() {
    local address=$1 data=$work/data volume
    ip link add pods type bridge
    ip address add "$address/24" dev pods
    ip link set pods up
    mount -t tmpfs tmpfs /var/lib

    mkdir "$data/cni"
    cat >"$data/cni/pods.conflist" <<END
{ "cniVersion": "1.0.0", "name": "pods", "plugins": [{ "type": "bridge", "bridge": "pods", "isGateway": true,
  "ipam": { "type": "host-local", "subnet": "${address%.*}.0/24", "routes": [{ "dst": "0.0.0.0/0" }] } }] }
END
    export CONTAINERD_ADDRESS=/run/node/containerd.sock CONTAINERD_NAMESPACE=k8s.io
    cat >"$data/containerd.toml" <<END
version = 2
root = "$data/containerd"
state = "/run/node"
grpc.address = "$CONTAINERD_ADDRESS"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "feedlog-local/pause:latest"
restrict_oom_score_adj = true
cni = { bin_dir = "/usr/lib/cni", conf_dir = "$data/cni" }
END
    serve containerd containerd --config "$data/containerd.toml"
    await "containerd answers" test -S "$CONTAINERD_ADDRESS"
    docker save feedlog-local/pause "${@:2}" | ctr images import - >/dev/null

    cat >"$data/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$CONTAINERD_ADDRESS
authentication: { anonymous: { enabled: true }, webhook: { enabled: false } }
authorization: { mode: AlwaysAllow }
cgroupsPerQOS: false
enforceNodeAllocatable: []
makeIPTablesUtilChains: false
failSwapOn: false
evictionHard: { nodefs.available: 100Mi }
imageGCHighThresholdPercent: 100
syncFrequency: 10s
END
    serve kubelet kubelet --config "$data/kubelet.yaml" --kubeconfig "$KUBECONFIG" --root-dir "$data/kubelet" \
        --hostname-override node --node-ip "$address"
    serve controllers kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
        --service-account-private-key-file "$data/accounts.key"
    serve scheduler kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0

    for volume in spool-0 spool-1; do
        mkdir "$data/$volume"
        kubectl create -f - >/dev/null <<END
apiVersion: v1
kind: PersistentVolume
metadata: { name: $volume }
spec:
  capacity: { storage: 12Gi }
  accessModes: [ReadWriteOnce]
  local: { path: "$data/$volume" }
  nodeAffinity:
    required: { nodeSelectorTerms: [{ matchExpressions: [{ key: kubernetes.io/hostname, operator: Exists }] }] }
END
    done
    await "the node is ready" kubectl wait --for condition=Ready node/node
}
