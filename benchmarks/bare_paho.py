"""The least that a daemon on paho can cost: it replies and acknowledges, and does nothing else.

It speaks MQTT 5 and joins its writes, as the daemon does.
"""

import select
import socket
import sys

import paho.mqtt.client as paho


def reply(client: paho.Client, received: list[int], message: paho.MQTTMessage) -> None:
    client.publish(f"predinf/prediction/{message.topic}", message.payload)
    client.ack(message.mid, 1)
    received[0] += 1


def main(port: int) -> None:
    received = [0]
    client = paho.Client(
        paho.CallbackAPIVersion.VERSION2, userdata=received, protocol=paho.MQTTv5, manual_ack=True
    )
    client.on_message, client.on_socket_register_write = reply, lambda *_: None
    client.on_subscribe = lambda *_: print("ready", flush=True)
    window = paho.Properties(paho.PacketTypes.CONNECT)
    window.ReceiveMaximum = 30_000
    client.connect("127.0.0.1", port, keepalive=0, properties=window)
    client.subscribe("bench/#", 1)
    connection = client.socket()
    while True:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, False)
        client.loop_write()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        select.select([connection], [], [])
        before = -1
        while before < received[0]:
            before = received[0]
            if client.loop_read():
                return


if __name__ == "__main__":
    main(int(sys.argv[1]))
