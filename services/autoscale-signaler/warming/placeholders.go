package warming

import "github.com/tidemark-dev/tidemark/libs/cluster"

func (w *Warmer) gain(pod *cluster.Pod) {
	b, p := w.touch(pod.Buffer), &placeholder{Pod: pod}
	if write := b.writes[p.Name]; write != nil && write.Create != nil {
		w.forgetWrite(b, p.Name)
	}
	w.placeholders[p.UID], b.pods[p.UID] = p, p
	b.named.Add(p.Name, p)
	w.occupy(p.Node, p, 1)
	w.file(b, p)
}

// lose takes out a placeholder that is gone, or whose next version follows.
func (w *Warmer) lose(p *placeholder, gone bool) {
	b := w.touch(p.Buffer)
	b.census.unfile(p)
	w.occupy(p.Node, p, -1)
	b.named.Remove(p.Name, p)
	b.numbers.release(p.Name)
	delete(b.pods, p.UID)
	delete(w.placeholders, p.UID)
	switch write := b.writes[p.Name]; {
	case !gone:
	case write != nil && write.UID == p.UID:
		w.forgetWrite(b, p.Name)
	case p.Node != "" && !p.Terminating:
		b.vanished[p.Name] = p.UID
		b.vanishedNames.add(p.Name)
	}
}

func (b *buffer) forgetVanished(name string) {
	delete(b.vanished, name)
	b.vanishedNames.remove(name)
}
