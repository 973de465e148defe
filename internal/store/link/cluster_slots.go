package link

import (
	"net"
	"strconv"

	"github.com/redis/rueidis"

	"github.com/actorlock/actorlock/internal/store/trust"
)

// readLayout reads the rows of CLUSTER SLOTS, which are: first, last, [host, port, id], ...
func (n *Node) readLayout(rows []rueidis.RedisMessage) (found trust.Layout) {
	for _, row := range rows {
		cells, _ := row.ToArray()
		if len(cells) < 3 {
			continue
		}
		first, _ := cells[0].AsInt64()
		last, _ := cells[1].AsInt64()
		slots := trust.Range{First: int(first), Last: int(last)}
		for _, cell := range cells[2:] {
			endpoint, _ := cell.ToArray()
			if len(endpoint) < 2 {
				break
			}
			port, _ := endpoint[1].AsInt64()
			node := trust.Node{Addr: n.addressOf(text(endpoint[0]), strconv.FormatInt(port, 10))}
			if len(endpoint) > 2 {
				node.ID = text(endpoint[2])
			}
			slots.Nodes = append(slots.Nodes, node)
		}
		if len(slots.Nodes) > 0 {
			found = append(found, slots)
		}
	}
	return found
}

// addressOf returns the address to dial for a host and a port that n has announced.
func (n *Node) addressOf(host, port string) string {
	if _, lent := n.session.link.source.(lentSource); lent && host != "" && host != "?" {
		return net.JoinHostPort(host, port) // a lent client knows its nodes only as they were announced
	}
	return net.JoinHostPort(trust.Host(host, hostOf(n.Addr)), port)
}
