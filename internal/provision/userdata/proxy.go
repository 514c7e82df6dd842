package userdata

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/muster-ha/muster/internal/core/config"
)

const profilePath = "/etc/profile.d/muster-proxy.sh"

type variable struct{ name, value string }

// variables has each in both cases, because programs disagree on which to read.
func variables(proxy config.Proxy) []variable {
	var all []variable
	for _, v := range []variable{{"http_proxy", proxy.HTTP}, {"https_proxy", proxy.HTTPS}, {"ftp_proxy", proxy.FTP}, {"no_proxy", proxy.NoProxy}} {
		if v.value != "" {
			all = append(all, v, variable{strings.ToUpper(v.name), v.value})
		}
	}
	return all
}

// inQuotes encodes what systemd, PAM or apt would act on between double
// quotes. They share no escape, but a URL can do without one.
var inQuotes = strings.NewReplacer(`"`, "%22", `\`, "%5C", "$", "%24", "`", "%60", "#", "%23", "\n", "%0A", "\r", "%0D").Replace

func environmentFile(proxy config.Proxy) string {
	var out strings.Builder
	for _, v := range variables(proxy) {
		fmt.Fprintf(&out, "%s=\"%s\"\n", v.name, inQuotes(v.value))
	}
	return out.String()
}

func proxyFiles(model config.ModelSettings) []hostFile {
	var files []hostFile
	if model.Proxy.IsSet() {
		var profile strings.Builder
		for _, v := range variables(model.Proxy) {
			fmt.Fprintf(&profile, "export %s=%s\n", v.name, Quote(v.value))
		}
		// Every user needs to read a proxy that is for the whole machine.
		files = append(files,
			hostFile{path: "/etc/environment", mode: "0644", content: "\n" + environmentFile(model.Proxy), appended: true},
			hostFile{path: profilePath, mode: "0644", content: profile.String()})
	}
	if conf := AptConf(model); conf != "" {
		// apt warns users who cannot read it, so only a password is worth hiding.
		mode := "0644"
		if strings.Contains(conf, "@") {
			mode = "0600"
		}
		// 95 sorts after, and so overrides, the proxy that MAAS installs.
		files = append(files, hostFile{path: "/etc/apt/apt.conf.d/95muster-proxy", mode: mode, content: conf})
	}
	return files
}

func proxyCommands(model config.ModelSettings) []string {
	var commands []string
	if model.Proxy.IsSet() {
		commands = append(commands, ". "+profilePath)
	}
	if model.SnapProxy.IsSet() {
		commands = append(commands, preferSnapProxy(model.SnapProxy))
	}
	return commands
}

// exactHost matches the exceptions that apt understands: no patterns or CIDRs.
var exactHost = regexp.MustCompile(`^(\w[\w.-]*|[[:xdigit:]:]+[[:xdigit:]])$`)

// AptConf returns the model's proxies in apt.conf's format. It falls back on
// the agent's or the machine's proxies, as Juju does.
func AptConf(model config.ModelSettings) string {
	own, general := model.AptProxy, model.AgentProxy()
	var out strings.Builder
	for _, scheme := range []struct{ name, own, general string }{
		{"http", own.HTTP, general.HTTP}, {"https", own.HTTPS, general.HTTPS}, {"ftp", own.FTP, general.FTP},
	} {
		if proxy := cmp.Or(scheme.own, scheme.general); proxy != "" {
			fmt.Fprintf(&out, "Acquire::%s::Proxy \"%s\";\n", scheme.name, inQuotes(proxy))
		} else if own.NoProxy == "" {
			continue
		}
		for host := range strings.SplitSeq(cmp.Or(own.NoProxy, general.NoProxy), ",") {
			if host = strings.Trim(host, "[]"); exactHost.MatchString(host) {
				fmt.Fprintf(&out, "Acquire::%s::Proxy::%s \"DIRECT\";\n", scheme.name, host)
			}
		}
	}
	return out.String()
}
