"""Lets one declaration of a method serve both clients: on the async one, it returns something to await."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Mapping
from functools import wraps
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, overload

from sidecar.client.routes import Route

P = ParamSpec("P")
R = TypeVar("R")


class Synchronous(ABC):
    @abstractmethod
    def send(self, route: Route, arguments: Mapping[str, Any]) -> Any: ...


class Asynchronous(ABC):
    @abstractmethod
    async def send(self, route: Route, arguments: Mapping[str, Any]) -> Any: ...


class Method(Generic[P, R]):
    def __init__(self, declaration: Callable[Concatenate[Any, P], R], route: Route) -> None:
        self._declaration = declaration
        self.route = route
        self.__doc__ = declaration.__doc__

    @overload
    def __get__(self, client: None, owner: type) -> Self: ...

    @overload
    def __get__(self, client: Synchronous, owner: type) -> Callable[P, R]: ...

    @overload
    def __get__(self, client: Asynchronous, owner: type) -> Callable[P, Coroutine[Any, Any, R]]: ...

    def __get__(self, client: Synchronous | Asynchronous | None, owner: type) -> Any:
        if client is None:
            return self
        declared = self._declaration.__get__(client)

        def call(*args: Any, **kwargs: Any) -> Any:
            return client.send(self.route, inspect.signature(declared).bind(*args, **kwargs).arguments)

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            return await call(*args, **kwargs)

        return wraps(declared)(call_async if isinstance(client, Asynchronous) else call)


def method(route: Route) -> Callable[[Callable[Concatenate[Any, P], R]], Method[P, R]]:
    return lambda declaration: Method(declaration, route)
