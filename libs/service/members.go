package service

import (
	"github.com/tidemark-dev/tidemark/libs/cluster"
	"github.com/tidemark-dev/tidemark/libs/state"
	"github.com/tidemark-dev/tidemark/libs/telemetry"
	"github.com/tidemark-dev/tidemark/schemas"
)

// noteMember lets a pod's spans find the trace of its gang or its creator.
func noteMember(members *telemetry.Members, record state.Record) {
	if record.Kind != state.KindPod {
		return
	}
	if pod := state.ValueOf[cluster.Pod](record); pod != nil {
		members.Set(record.Key, telemetry.LineageOfPod(pod))
	} else {
		members.Remove(record.Key)
	}
}

// noteCreator does the same for an event whose data does not name the creator: one about a gang or a notebook.
func noteCreator(members *telemetry.Members, announcement *state.Announcement) {
	switch data := announcement.Data.(type) {
	case schemas.GangChanged:
		announcement.CreatorSpan = members.OfGang(telemetry.Gang{Namespace: data.Namespace, Name: data.Name}).Creator
	case interface{ About() schemas.Pod }:
		announcement.CreatorSpan = members.Of(data.About().UID).Creator
	}
}
