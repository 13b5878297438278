// Package kube loads the cluster's credentials, and explains errors from the API server.
// Only the informer, the provisioner and a notifier that writes Events need it.
package kube

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	_ "k8s.io/client-go/plugin/pkg/client/auth" // the auth-providers that kubectl has
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sandwatch/sandwatch/services/internal/text/strictyaml"
	"github.com/sandwatch/sandwatch/services/internal/text/textfile"
)

const maxKubeconfigBytes = 16 << 20

// Load returns the client configuration for a kubeconfig's context. With no path it looks where
// kubectl does, and then for a pod's service account. With no context it takes the current one.
func Load(kubeconfigPath, context string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfigPath
	rules.WarnIfAllMissing = false
	rules.MigrationRules = nil // reading must not write to the user's home
	where := kubeconfigPath
	if where == "" {
		where = strings.Join(rules.Precedence, ", ")
	}

	file, err := rules.Load()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("kubeconfig %s does not exist: give --kubeconfig the file that kubectl uses", where)
	case err != nil:
		return nil, fmt.Errorf("cannot read kubeconfig %s (%s%s): mend it, or give --kubeconfig the file that kubectl uses", where, oneLine(err), syntaxHint(rules, err))
	}

	if len(file.Contexts) == 0 {
		if kubeconfigPath != "" || context != "" {
			return nil, fmt.Errorf("kubeconfig %s names no cluster: give --kubeconfig the file that kubectl uses", where)
		}
		return inCluster(where)
	}
	known := strings.Join(slices.Sorted(maps.Keys(file.Contexts)), ", ")
	if context == "" {
		context = file.CurrentContext
	}
	if context == "" {
		return nil, fmt.Errorf("kubeconfig %s has no current context: run `kubectl config use-context` with one of %s", where, known)
	}
	if file.Contexts[context] == nil {
		return nil, fmt.Errorf("kubeconfig %s has no context %q: choose one of %s", where, context, known)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, context, &clientcmd.ConfigOverrides{}, rules).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("its cluster has no server")
	}
	if err == nil && config.AuthProvider != nil {
		// Otherwise a provider that is unknown, removed or incomplete is found out only by whoever makes a client.
		_, err = rest.GetAuthProvider(config.Host, config.AuthProvider, config.AuthConfigPersister)
	}
	if inContainer() && errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("context %q of kubeconfig %s is not usable (%s): %s", context, where, oneLine(err), filesAdvice)
	}
	if err != nil {
		return nil, fmt.Errorf("context %q of kubeconfig %s is not usable (%s): correct it until `kubectl get pods` works", context, where, oneLine(err))
	}
	return withClientDefaults(config), nil
}

// syntaxHint returns a hint about why the file that a loading error names is not valid YAML.
func syntaxHint(rules *clientcmd.ClientConfigLoadingRules, failure error) string {
	for _, path := range rules.GetLoadingPrecedence() {
		if text, err := textfile.Read(path, maxKubeconfigBytes); err == nil && strings.Contains(failure.Error(), `"`+path+`"`) {
			return strictyaml.LikelyCause(text)
		}
	}
	return ""
}

func inCluster(searched string) (*rest.Config, error) {
	if os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		return nil, fmt.Errorf("no kubeconfig found in %s: pass --kubeconfig or set KUBECONFIG, or try `sandwatch demo`, which needs no cluster", searched)
	}
	config, err := rest.InClusterConfig()
	if err != nil {
		return nil, fmt.Errorf("cannot use this pod's service account (%s): set automountServiceAccountToken, or pass --kubeconfig", oneLine(err))
	}
	return withClientDefaults(config), nil
}

// withClientDefaults raises client-go's default of five requests a second, which a repair or a burst of creates
// would wait on. The API server has its own flow control.
func withClientDefaults(config *rest.Config) *rest.Config {
	config.UserAgent = "sandwatch"
	config.QPS, config.Burst = 200, 400
	return config
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }
