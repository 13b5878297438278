// Package faults_test breaks a replicated Sandwatch while it works, and checks that nothing is lost.
package faults_test

import (
	"fmt"
	"strings"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
)

const natsNodes = 3

// member is one process, and the proxies that carry all of its connections to NATS nodes.
type member struct {
	*harness.Server
	kind  string
	links []*harness.Proxy
}

// stack is three NATS nodes and two replicas of every service.
type stack struct {
	nats, services, gateways []*member
	// natsURL reaches the nodes with no proxy.
	natsURL string
}

// startStack watches the test's namespace, and any others that are given. notify is the notifiers' configuration.
func startStack(env *harness.Env, notify string, others ...string) *stack {
	s := &stack{}
	s.startNATS(env)
	kubeconfig := env.Kubeconfig(env.ReadOnly(), cluster.Allow([]string{"get", "list", "watch", "create", "delete"}, "pods").In(env.Namespace))
	for _, service := range [][]string{
		{"projector", "--log-replicas", fmt.Sprint(natsNodes)},
		{"informer", "--namespace", strings.Join(append(others, env.Namespace), ","), "--kubeconfig", kubeconfig},
		{"provisioner", "--provision-namespace", env.Namespace, "--kubeconfig", kubeconfig},
		{"gateway"},
		{"notifier", "--config", env.File("config.yaml", notify)},
	} {
		for range 2 {
			m := &member{kind: service[0]}
			var urls []string
			for _, node := range s.nats {
				link := env.Proxy(strings.TrimPrefix(node.URL, "nats://"))
				m.links, urls = append(m.links, link), append(urls, "nats://"+link.Address)
			}
			m.Server = env.Serve(m.kind, strings.Join(urls, ","), service[1:]...)
			s.services = append(s.services, m)
			if m.kind == "gateway" {
				s.gateways = append(s.gateways, m)
			}
		}
	}
	for _, m := range s.services {
		m.AwaitReady()
	}
	return s
}

func (s *stack) startNATS(env *harness.Env) {
	var routeAddresses, urls []string
	for range natsNodes {
		s.nats, routeAddresses = append(s.nats, &member{kind: "nats"}), append(routeAddresses, harness.FreeAddress())
	}
	for i, node := range s.nats {
		var routes []string
		for j, peer := range s.nats {
			if i != j {
				link := env.Proxy(routeAddresses[j])
				node.links, peer.links, routes = append(node.links, link), append(peer.links, link), append(routes, "nats://"+link.Address)
			}
		}
		// The nodes advertise nothing that works, so that no connection goes round a proxy.
		node.Server = env.NATS("--name", fmt.Sprint("nats-", i), "--cluster_name", "faults", "--cluster", "nats://"+routeAddresses[i],
			"--routes", strings.Join(routes, ","), "--no_advertise", "--cluster_advertise", harness.FreeAddress())
		urls = append(urls, node.URL)
	}
	s.natsURL = strings.Join(urls, ",")
	s.awaitNATS()
}

func (s *stack) awaitNATS() {
	for _, node := range s.nats {
		node.AwaitReady()
	}
}
