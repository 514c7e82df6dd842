// Package formats opens what earlier releases stored, with today's binaries.
//
// testdata has a folder for each format of the state:
//
//	files.tar.gz   a MUSTER_DATA: client files, and the data folders of a controller and a machine
//	backup.tar.gz  a backup of that controller
//
// Real commands wrote both, and "go test ./acceptancetests/formats -write" writes
// those of the present format. A released format's are never written again.
//
// They differ from the real thing in two ways: the cloud's folder is a placeholder,
// and the agent's binary, the logs, the hook tools and a machine's charm archives are left out.
//
// Their keys are those of a cluster that existed for seconds. The test gives their
// certificates today's dates, so it passes in any year.
package formats
