package config

// Or returns p if it has a proxy for some protocol, and otherwise the fallback.
func (p Proxy) Or(fallback Proxy) Proxy {
	if p.IsSet() {
		return p
	}
	return fallback
}

// AgentProxy returns the juju- proxies, or if there are none the machine's.
func (s ModelSettings) AgentProxy() Proxy { return s.JujuProxy.Or(s.Proxy) }
