package plugins

import (
	"io/fs"

	"github.com/muster-ha/muster/plugins/internal/wire"
)

func encodeSpec(s Spec) *wire.Spec {
	return &wire.Spec{
		Os:          s.Base.OS,
		Channel:     s.Base.Channel,
		Constraints: encodeConstraints(s.Constraints),
		Placement:   &wire.Placement{Zone: s.Placement.Zone, Host: s.Placement.Host, Instance: string(s.Placement.Instance)},
		Arches:      s.Arches,
		Settings:    s.Settings,
		Count:       int64(s.Count),
		Polling:     s.Polling,
		Avoid:       convertIDs[string](s.Avoid),
		LxdProfile:  encodeLXDProfile(s.LXDProfile),
	}
}

func decodeSpec(s *wire.Spec) Spec {
	p := s.GetPlacement()
	return Spec{
		Base:        Base{OS: s.GetOs(), Channel: s.GetChannel()},
		Constraints: decodeConstraints(s.GetConstraints()),
		Placement:   Placement{Zone: p.GetZone(), Host: p.GetHost(), Instance: InstanceID(p.GetInstance())},
		Arches:      s.GetArches(),
		Settings:    s.GetSettings(),
		Count:       int(s.GetCount()),
		Polling:     s.GetPolling(),
		Avoid:       convertIDs[InstanceID](s.GetAvoid()),
		LXDProfile:  decodeLXDProfile(s.GetLxdProfile()),
	}
}

func convertIDs[To, From ~string](ids []From) (converted []To) {
	for _, id := range ids {
		converted = append(converted, To(id))
	}
	return converted
}

func encodeLXDProfile(p *LXDProfile) *wire.LXDProfile {
	if p == nil {
		return nil
	}
	encoded := &wire.LXDProfile{Config: p.Config, Devices: map[string]*wire.LXDDevice{}}
	for name, options := range p.Devices {
		encoded.Devices[name] = &wire.LXDDevice{Options: options}
	}
	return encoded
}

func decodeLXDProfile(p *wire.LXDProfile) *LXDProfile {
	if p == nil {
		return nil
	}
	decoded := &LXDProfile{Config: p.GetConfig(), Devices: map[string]map[string]string{}}
	for name, device := range p.GetDevices() {
		decoded.Devices[name] = device.GetOptions()
	}
	return decoded
}

func encodeConstraints(c Constraints) *wire.Constraints {
	return &wire.Constraints{
		Arch:           c.Arch,
		Cores:          c.Cores,
		CpuPower:       c.CPUPower,
		MemMib:         c.MemMiB,
		RootDiskMib:    c.RootDiskMiB,
		RootDiskSource: c.RootDiskSource,
		InstanceRole:   c.InstanceRole,
		InstanceType:   c.InstanceType,
		VirtType:       c.VirtType,
		ImageId:        c.ImageID,
		PublicIp:       c.PublicIP,
		Tags:           encodeFilter(c.Tags),
		Spaces:         encodeFilter(c.Spaces),
		Zones:          encodeFilter(c.Zones),
	}
}

func decodeConstraints(c *wire.Constraints) Constraints {
	if c == nil {
		return Constraints{}
	}
	return Constraints{
		Arch:           c.GetArch(),
		Cores:          c.GetCores(),
		CPUPower:       c.GetCpuPower(),
		MemMiB:         c.GetMemMib(),
		RootDiskMiB:    c.GetRootDiskMib(),
		RootDiskSource: c.GetRootDiskSource(),
		InstanceRole:   c.GetInstanceRole(),
		InstanceType:   c.GetInstanceType(),
		VirtType:       c.GetVirtType(),
		ImageID:        c.GetImageId(),
		PublicIP:       c.PublicIp,
		Tags:           decodeFilter(c.GetTags()),
		Spaces:         decodeFilter(c.GetSpaces()),
		Zones:          decodeFilter(c.GetZones()),
	}
}

func encodeFilter(f Filter) *wire.Filter {
	return &wire.Filter{Include: f.Include, Exclude: f.Exclude}
}

func decodeFilter(f *wire.Filter) Filter {
	return Filter{Include: f.GetInclude(), Exclude: f.GetExclude()}
}

func encodeCandidate(c Candidate) *wire.Candidate {
	return &wire.Candidate{Id: c.ID, Name: validUTF8(c.Name), Create: c.Create, Hardware: encodeHardware(c.Hardware)}
}

func decodeCandidate(c *wire.Candidate) Candidate {
	return Candidate{ID: c.GetId(), Name: c.GetName(), Create: c.GetCreate(), Hardware: decodeHardware(c.GetHardware())}
}

func encodeFile(f File) *wire.File {
	return &wire.File{Name: f.Name, Mode: uint32(f.Mode), Source: f.Source, Content: f.Content}
}

func decodeFile(f *wire.File) File {
	return File{Name: f.GetName(), Mode: fs.FileMode(f.GetMode()), Source: f.GetSource(), Content: f.GetContent()}
}
